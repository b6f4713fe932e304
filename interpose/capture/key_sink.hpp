// Reduces a call to a hash, without allocating. Calls with equal keys have equal trees; the reverse need
// not hold, and a key means nothing outside this process.
#pragma once

#include <xxhash.h>

#include "interpose/capture/arguments.hpp"

namespace cutape::capture {

class KeySink {
 public:
  KeySink(const Invocation& call, bool inner) {
    add(reinterpret_cast<std::uintptr_t>(call.function) << 9 |
        std::uint64_t{call.library->vendor_index} << 1 | (inner ? 1 : 0));
  }

  // Zero when the call has no key, and must be read in full each time.
  [[nodiscard]] std::uint64_t key() const {
    return keyed_ ? XXH3_64bits(words_.data(), count_ * sizeof(std::uint64_t)) : 0;
  }

  void value(const api::Parameter& parameter, const std::uint64_t* slot) {
    const std::uint32_t size = parameter.type->size;
    add(*slot << (64 - 8 * std::min(size, 8U)));
    if (size > 8) add(slot[1]);
  }
  void marker(std::string_view /*name*/, Kind kind) { add(tagged(kind, 0)); }
  void buffer(std::string_view /*name*/, Buffer buffer) {
    add(tagged(Kind::buffer, std::bit_cast<std::uint16_t>(buffer)));
  }
  void object(std::string_view /*name*/, const State& state) {
    add(reinterpret_cast<std::uintptr_t>(&state));
  }
  void data(std::string_view /*name*/, Kind /*kind*/, std::string_view /*type*/, std::string_view bytes) {
    add(hash(bytes));
  }
  void backend_data(std::string_view /*name*/, std::int32_t /*type*/, std::int64_t /*count*/,
                    std::string_view bytes) {
    add(hash(bytes));
  }
  void plan_json(Vendor& /*vendor*/, std::string_view /*name*/, std::string_view json) { add(hash(json)); }
  void alias(std::size_t later, std::size_t first) { add(tagged(Kind::node, later << 16 | first)); }

  // A list's length is another argument, and the buffers inside an object are part of its state.
  void open(std::string_view /*name*/, std::string_view /*type*/) {}
  void close() {}
  void pack_pointer(std::string_view /*name*/, std::size_t /*index*/, std::size_t /*count*/) {}
  void workspace(std::string_view /*name*/, bool /*of_handle*/) {}
  static std::string_view number(std::int64_t /*number*/) { return {}; }

  void lt_descriptor(Walk<KeySink>& walk, const api::Parameter& parameter, std::uint64_t address,
                     LtScalars& scalars) {
    const LtReader::Layout& layout = walk.vendor().lt_reader(parameter.type).layout();
    const std::string_view bytes(reinterpret_cast<const char*>(address),
                                 layout.words * sizeof(std::uint64_t));
    const auto word = [&](std::size_t index) {
      std::uint64_t value = 0;
      std::memcpy(&value, bytes.data() + index * sizeof value, sizeof value);
      return value;
    };
    if (bytes.empty() || !walk.readable(address, bytes.size()) ||
        (layout.nested_word >= 0 && word(layout.nested_word) != 0)) {
      keyed_ = false;
      return;
    }
    make_room(layout.words);
    for (std::size_t index = 0; index < layout.words; ++index)
      words_[count_ + index] = word(index) & layout.mask[index];
    count_ += layout.words;
    for (const std::size_t index : layout.pointer_words) {
      if (word(index) != 0)
        add(tagged(Kind::buffer, index << 16 | std::bit_cast<std::uint16_t>(walk.note_buffer(word(index)))));
    }
    if (layout.pointer_mode_byte >= 0)
      scalars.pointer_mode = load<std::int32_t>(bytes, layout.pointer_mode_byte);
    if (layout.scale_type_byte >= 0) scalars.scale_type = load<std::int32_t>(bytes, layout.scale_type_byte);
  }

 private:
  // No address has these top bits.
  static std::uint64_t tagged(Kind kind, std::uint64_t detail) {
    return (0xf0 + static_cast<std::uint64_t>(kind)) << 56 | detail;
  }
  static std::uint64_t hash(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

  void make_room(std::size_t words) {
    if (count_ + words <= words_.size()) return;
    words_[0] = key();
    count_ = 1;
  }
  void add(std::uint64_t word) {
    make_room(1);
    words_[count_++] = word;
  }

  std::size_t count_ = 0;
  bool keyed_ = true;
  std::array<std::uint64_t, 128> words_;  // not cleared: only the first `count_` are read
};

}  // namespace cutape::capture
