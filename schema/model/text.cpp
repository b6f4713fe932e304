#include "schema/model/text.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>

#include "schema/api/api.hpp"

namespace cutape {
namespace {

constexpr std::array<std::string_view, 10> kind_names = {
    "null", "scalar", "array", "buffer", "node", "output", "opaque", "unreadable", "untracked", "destroyed"};

// The shortest digits that read back as the same number.
template <class Real>
std::string real_text(Real number) {
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr};
}

std::vector<std::string> real_texts(const Value& value, const api::Type& type) {
  const bool complex = type.form == api::Form::complex;
  const bool wide = type.size == (complex ? 16 : 8);
  std::vector<std::string> texts;
  bool imaginary = false;
  for (const double number : value.as_reals()) {
    const std::string text = wide ? real_text(number) : real_text(static_cast<float>(number));
    if (imaginary) {
      texts.back().append(text.starts_with('-') ? "" : "+").append(text).append("i");
    } else {
      texts.push_back(text);
    }
    imaginary = complex && !imaginary;
  }
  return texts;
}

std::string integer_text(std::int64_t number, const api::Type* type) {
  if (type == nullptr) return std::to_string(number);
  if (type->form == api::Form::boolean) return number != 0 ? "true" : "false";
  if (type->form == api::Form::unsigned_integer) return std::to_string(static_cast<std::uint64_t>(number));
  if (type->form == api::Form::pointer) return "0x" + to_hex(bytes_of(__builtin_bswap64(number)));
  return api::enumerator_name(type->name, number);
}

std::string bracketed(const std::vector<std::string>& texts) {
  std::string joined = "[";
  for (const std::string& text : texts) joined.append(joined.size() > 1 ? "," : "").append(text);
  return joined + "]";
}

std::string data_text(const Value& value) {
  const api::Type* type = api::find_type(value.type);
  const api::Form form = type != nullptr ? type->form : api::Form::enumeration;
  if (form == api::Form::character) return value.bytes;
  if (form == api::Form::bytes) return "0x" + to_hex(value.bytes);
  std::vector<std::string> texts;
  if (form == api::Form::real || form == api::Form::complex) {
    texts = real_texts(value, *type);
  } else {
    for (const std::int64_t number : value.as_integers()) texts.push_back(integer_text(number, type));
  }
  return value.kind == Kind::scalar && texts.size() == 1 ? texts.front() : bracketed(texts);
}

std::string buffer_text(Buffer buffer) {
  const std::string what =
      buffer.space == Space::unknown ? "pointer" : std::string(space_name(buffer.space)) + " pointer";
  return what + ", aligned to " + std::to_string(buffer.alignment());
}

// The length of the well-formed character that the text starts with, or 0.
std::size_t utf8_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  const auto length = static_cast<std::size_t>(std::countl_one(lead));
  if (length == 0) return 1;
  if (length == 1 || length > 4 || length > text.size()) return 0;
  std::uint32_t point = lead & (0x7fU >> length);
  for (const unsigned char next : text.substr(1, length - 1)) {
    if (next >> 6 != 2) return 0;
    point = point << 6 | (next & 0x3fU);
  }
  constexpr std::array<std::uint32_t, 5> least = {0, 0, 0x80, 0x800, 0x10000};
  return point >= least.at(length) && point <= 0x10ffff && (point < 0xd800 || point > 0xdfff) ? length : 0;
}

}  // namespace

std::string to_text(const Value& value) {
  if (value.node) return value.node->type();
  if (value.kind == Kind::scalar || value.kind == Kind::array) return data_text(value);
  if (const auto buffer = value.as_buffer()) return buffer_text(*buffer);
  return std::string(kind_name(value.kind));
}

std::string_view kind_name(Kind kind) {
  const auto index = static_cast<std::size_t>(kind);
  return index < kind_names.size() ? kind_names.at(index) : "opaque";
}

std::optional<Kind> kind_named(std::string_view name) {
  const auto* found = std::ranges::find(kind_names, name);
  return found == kind_names.end() ? std::nullopt
                                   : std::optional(static_cast<Kind>(found - kind_names.begin()));
}

std::string_view space_name(Space space) {
  constexpr std::array<std::string_view, 5> names = {"unknown", "device", "managed", "pinned host", "host"};
  return names.at(std::min(static_cast<std::size_t>(space), names.size() - 1));
}

std::string after(std::string_view text, std::string_view marker) {
  const std::size_t at = text.find(marker);
  return std::string(at == std::string_view::npos ? text : text.substr(at + marker.size()));
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (std::size_t start = 0; (start = text.find_first_not_of(separator, start)) != std::string_view::npos;)
    start += parts.emplace_back(text.substr(start, text.find(separator, start) - start)).size();
  return parts;
}

std::string lower(std::string_view text) {
  std::string lowered(text);
  for (char& letter : lowered) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return lowered;
}

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

bool is_among(std::string_view word, std::string_view words) {
  return contains(words, " " + std::string(word) + " ");
}

std::string valid_utf8(std::string_view text) {
  std::string valid;
  while (!text.empty()) {
    const std::size_t length = utf8_length(text);
    valid += length > 0 ? std::string(text.substr(0, length)) : "\\x" + to_hex(text.substr(0, 1));
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return valid;
}

std::string shell_line(std::span<const std::string> words) {
  std::string line;
  for (const std::string& word : words) {
    if (!line.empty()) line += ' ';
    const bool plain =
        !word.empty() &&
        lower(word).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-+=%@:,./") == std::string::npos;
    if (!plain) line += '\'';
    for (const char letter : word) line += letter == '\'' ? R"('\'')" : std::string(1, letter);
    if (!plain) line += '\'';
  }
  return line;
}

std::string shape_text(std::span<const std::int64_t> numbers) {
  return data_text(Value::integers(numbers));
}

std::string count_text(std::int64_t count) {
  std::string digits = std::to_string(count);
  for (auto at = std::ssize(digits) - 3; at > (count < 0 ? 1 : 0); at -= 3) digits.insert(at, 1, ',');
  return digits;
}

std::string counted(std::int64_t count, std::string_view noun) {
  return count_text(count) + " " + std::string(noun) + (count == 1 ? "" : noun.ends_with('s') ? "es" : "s");
}

std::string version_text(std::uint64_t number) {
  // cuDNN 8 had three digits below its major version, and not four.
  const std::uint64_t major = number < 10000 ? 1000 : 10000;
  return std::to_string(number / major) + "." + std::to_string(number % major / 100) + "." +
         std::to_string(number % 100);
}

std::string printable(std::string_view text) {
  const std::string valid = valid_utf8(text);
  std::string safe;
  for (std::size_t at = 0; at < valid.size(); ++at) {
    const auto byte = static_cast<unsigned char>(valid[at]);
    // 0xc2 followed by 0x80 to 0x9f is a control character too.
    const bool wide_control = byte == 0xc2 && static_cast<unsigned char>(valid[at + 1]) < 0xa0;
    if (wide_control) ++at;
    safe += byte < ' ' || byte == 0x7f || wide_control ? "\\x" + to_hex({&valid[at], 1})
                                                       : std::string(1, valid[at]);
  }
  return safe;
}

std::string escaped(std::string_view text, std::string_view special, char escape) {
  std::string result;
  for (const char letter : text) result.append(contains(special, {&letter, 1}) ? 1 : 0, escape) += letter;
  return result;
}

std::string size_text(std::uint64_t bytes) {
  if (bytes < 1000) return std::to_string(bytes) + " bytes";
  constexpr std::array<std::string_view, 6> units = {" kB", " MB", " GB", " TB", " PB", " EB"};
  std::size_t unit = 0;
  double tenths = static_cast<double>(bytes) / 100;
  // NOLINTNEXTLINE(bugprone-float-loop-counter): it scales a quantity, and counts nothing.
  for (; tenths >= 9999.5; tenths /= 1000) ++unit;
  const auto rounded = std::llround(tenths);
  return std::to_string(rounded / 10).append(".").append(std::to_string(rounded % 10)).append(units.at(unit));
}

std::optional<std::uint64_t> parse_size(std::string_view text) {
  std::string plain = lower(text);
  std::erase_if(plain, [](char letter) { return letter == ' ' || letter == '\r'; });
  double number = 0;
  const auto [end, error] =
      std::from_chars(plain.data(), plain.data() + plain.size(), number, std::chars_format::fixed);
  std::string_view unit(end);
  const std::size_t power = unit.empty() ? 0 : std::string_view("kmgt").find(unit.front()) + 1;
  if (power > 0) unit.remove_prefix(1);
  const bool binary = power > 0 && unit.starts_with('i');
  if (binary) unit.remove_prefix(1);
  for (std::size_t step = 0; step < power; ++step) number *= binary ? 1024 : 1000;
  if (error != std::errc() || !(unit.empty() || unit == "b") || !(number >= 0 && number < 1e18))
    return std::nullopt;
  return static_cast<std::uint64_t>(number);
}

}  // namespace cutape
