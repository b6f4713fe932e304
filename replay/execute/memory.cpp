#include "replay/execute/memory.hpp"

#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "replay/reference/attention_forward.hpp"
#include "schema/model/error.hpp"
#include "schema/model/names.hpp"
#include "schema/model/text.hpp"

namespace cutape::replay {
namespace {

using problem::Content;
using problem::Layout;
using problem::Operand;

constexpr std::uint64_t granule = 256;
// Also what a buffer of unknown size gets: one that a failing call never touches.
constexpr std::uint64_t least_bytes = 256;
constexpr std::uint64_t checked_bytes = 1 << 20;
constexpr std::uint64_t most_bytes = std::uint64_t{1} << 60;

std::uint64_t round_up(std::uint64_t bytes) {
  return (std::min(bytes, most_bytes) + granule - 1) / granule * granule;
}

std::uint64_t add(std::uint64_t left, std::uint64_t right) {
  return std::min(std::min(left, most_bytes) + std::min(right, most_bytes), most_bytes);
}

std::uint64_t pointee_bytes(const Operand::Pointees& group) {
  return problem::saturating_product(static_cast<std::int64_t>(round_up(group.layout.bytes() + 1)),
                                     group.count);
}

// Where an input and an output share an address, or a workspace of no size and a tensor, this one fills it.
int precedence(const Operand& operand) {
  return operand.content == Content::scratch ? 0 : operand.written ? 1 : 2;
}

}  // namespace

Memory::Memory(const Device* device, const Node& call, std::vector<Operand> operands, std::uint64_t seed)
    : device_(device), seed_(seed), operands_(std::move(operands)) {
  plan_blocks(call);
  check_room();
  for (Block& block : blocks_) allocate(block);
  for (Block& block : blocks_) fill(block);
  // Filling goes through doubles, which cannot hold a 64-bit seed or a NaN's payload.
  for (const Operand& operand : operands_) {
    const Value& scalar = call[names::by_value][std::to_string(operand.uid)];
    const Block& block = *by_path_.at(operand.path);
    if (scalar.kind == Kind::scalar && !scalar.bytes.empty() && scalar.bytes.size() <= block.above)
      fill_with(block, block.address, scalar.bytes.size(), scalar.bytes);
  }
}

void Memory::plan_blocks(const Node& call) {
  const auto buffers = problem::buffers_of(call);
  for (const bool aliased : {false, true}) {
    for (const auto& [path, buffer] : buffers) {
      const Value& first = call[names::aliases][path];
      if (first.is_null() == aliased) continue;
      by_path_[path] = by_path_.contains(first.bytes) ? by_path_[first.bytes]
                                                      : &blocks_.emplace_back(Block{buffer, 0, least_bytes});
    }
  }
  for (const Operand& operand : operands_) {
    Block*& block = by_path_[operand.path];
    if (block == nullptr) block = &blocks_.emplace_back(Block{{Space::device}, 0, least_bytes});
    if (device_ == nullptr || operand.layout.element == nullptr) continue;
    // Without a driver the recorder could not tell that a scalar passed by value was on the host.
    if (!call[names::by_value][std::to_string(operand.uid)].is_null() &&
        block->buffer.space == Space::unknown)
      block->buffer.space = Space::host;
    block->above = std::max(block->above, operand.layout.bytes());
    block->below =
        std::max(block->below, round_up(operand.layout.element->bytes(operand.layout.reach_below())));
    if (block->content == nullptr || precedence(operand) > precedence(*block->content))
      block->content = &operand;
  }
}

void Memory::check_room() const {
  std::uint64_t needed = 0;
  for (const Block& block : blocks_) {
    if (on_device(block)) needed = add(needed, add(block.below, block.above));
    if (block.content == nullptr) continue;
    for (const Operand::Pointees& group : block.content->pointees) needed = add(needed, pointee_bytes(group));
  }
  const std::uint64_t free = needed > 0 ? device_->free_bytes() : 0;
  if (needed > free)
    throw CannotRun(fmt::format("too little GPU memory: the call needs {}, and {} is free", size_text(needed),
                                size_text(free)));
}

void Memory::allocate(Block& block) {
  const std::uint64_t bytes = add(add(block.below, block.above), 2 * granule);
  const bool pageable = device_ == nullptr || block.buffer.space == Space::host;
  const Allocation allocation =
      pageable ? Allocation(std::calloc(bytes, 1), std::free) : device_->allocate(block.buffer.space, bytes);
  if (!allocation) {
    throw CannotRun(on_device(block)
                        ? fmt::format("too little GPU memory: a buffer needs {}, and {} is free",
                                      size_text(bytes), size_text(device_->free_bytes()))
                        : fmt::format("too little host memory: a buffer needs {}", size_text(bytes)));
  }
  allocations_.push_back(allocation);
  // An odd multiple of the alignment is aligned to that and to nothing larger. A scalar by value has
  // none on record, and gets its natural one.
  const bool natural = block.buffer.space == Space::host && block.buffer.alignment_log2 == 0;
  block.address = round_up(reinterpret_cast<std::uint64_t>(allocation.get())) + block.below +
                  (natural ? 0 : block.buffer.alignment() % granule);
}

void Memory::fill_with(const Block& where, std::uint64_t address, std::uint64_t bytes,
                       std::string_view period) const {
  if (bytes == 0) return;
  period = period.substr(0, bytes);
  if (on_device(where))
    device_->upload(address, period);
  else
    std::memcpy(reinterpret_cast<void*>(address), period.data(), period.size());
  for (std::uint64_t done = period.size(); done < bytes; done *= 2) {
    const std::uint64_t count = std::min(done, bytes - done);
    if (on_device(where))
      device_->copy(address + done, address, count);
    else
      std::memcpy(reinterpret_cast<void*>(address + done), reinterpret_cast<const void*>(address), count);
  }
}

void Memory::set_diagonal(const Block& where, std::uint64_t address, const Operand& operand,
                          const Layout& layout) const {
  if (operand.diagonal.empty()) return;
  const std::string one = encode_numbers(
      *layout.element, layout.element->is_complex() ? std::vector{1.0, 0.0} : std::vector{1.0});
  for (const std::int64_t offset : operand.diagonal) {
    if (offset >= 0 && offset < layout.extent())
      fill_with(where, address + offset * one.size(), one.size(), one);
  }
}

void Memory::fill(Block& block) {
  if (block.content == nullptr)
    return fill_with(block, block.address, block.above, std::string(least_bytes, '\0'));
  const Operand& operand = *block.content;
  if (!operand.pointees.empty()) return fill_pointees(block);
  const Pattern& pattern = block.pattern.emplace(operand, operand.layout, seed_);
  fill_with(block, block.address - block.below, block.below, pattern.bytes());
  fill_with(block, block.address, block.above, pattern.bytes());
  set_diagonal(block, block.address, operand, operand.layout);
}

// The job's array lay on the device, so where its entries pointed is not known. Each gets a matrix of its
// own.
void Memory::fill_pointees(const Block& block) {
  std::string pointers;
  for (const Operand::Pointees& group : block.content->pointees) {
    Block matrices{{Space::device}, 0, pointee_bytes(group)};
    allocate(matrices);
    const std::uint64_t step = group.count > 0 ? matrices.above / group.count : 0;
    fill_with(matrices, matrices.address, matrices.above,
              Pattern(*block.content, group.layout, seed_).bytes());
    if (!block.content->diagonal.empty() && group.count > 0) {
      set_diagonal(matrices, matrices.address, *block.content, group.layout);
      fill_with(matrices, matrices.address, matrices.above, device_->download(matrices.address, step));
    }
    for (std::int64_t entry = 0; entry < group.count; ++entry)
      pointers += bytes_of(matrices.address + entry * step);
  }
  fill_with(block, block.address, pointers.size(), pointers);
}

std::uint64_t Memory::address(const std::string& path) const {
  const auto found = by_path_.find(path);
  if (found == by_path_.end()) throw CannotRun("the buffer " + path + " is of a kind that cannot be rebuilt");
  return found->second->address;
}

std::string Memory::derive_attention_inputs(const Node& call) {
  const problem::Graph graph = problem::graph_of_call(call);
  const auto attention = problem::find_attention(graph);
  if (!attention || !attention->backward || device_ == nullptr) return {};
  std::map<std::int64_t, const Pattern*> inputs;
  for (const Operand& operand : operands_) {
    if (const auto& pattern = by_path_.at(operand.path)->pattern) inputs[operand.uid] = &*pattern;
  }
  const auto forward = attention_forward(graph, *attention, inputs);
  for (const Operand& operand : operands_) {
    const bool is_statistics = operand.content == Content::statistics;
    if (!is_statistics && !(forward && operand.content == Content::attention_output)) continue;
    // With the usual scale no score of this data exceeds the root of the width, so no weight overflows.
    const double bound = std::log(static_cast<double>(attention->keys)) +
                         std::sqrt(static_cast<double>(attention->query.dimensions[3]));
    const std::string bytes = encode_numbers(*operand.layout.element, !forward        ? std::vector{bound}
                                                                      : is_statistics ? forward->statistics
                                                                                      : forward->output);
    fill_with(*by_path_.at(operand.path), address(operand.path), operand.layout.bytes(), bytes);
  }
  return forward ? ""
                 : "the softmax statistics are an estimate and the output is random: this forward pass is "
                   "too large or unusual to compute on the CPU";
}

bool Memory::outputs_collide() const {
  std::set<const Block*> written;
  return std::ranges::any_of(operands_, [&](const Operand& operand) {
    return operand.written && operand.layout.count() > 0 && !written.insert(by_path_.at(operand.path)).second;
  });
}

std::optional<bool> Memory::outputs_are_finite() const {
  if (outputs_collide()) return std::nullopt;
  std::optional<bool> finite;
  for (const Operand& operand : operands_) {
    const Block& block = *by_path_.at(operand.path);
    if (!operand.written || !operand.pointees.empty() || !on_device(block) || operand.layout.bytes() == 0)
      continue;
    const std::uint64_t count = std::min(operand.layout.bytes(), checked_bytes);
    for (const std::uint64_t offset : {std::uint64_t{0}, operand.layout.bytes() - count}) {
      finite = finite.value_or(true) &&
               all_finite(*operand.layout.element, device_->download(block.address + offset, count));
    }
  }
  return finite;
}

std::uint64_t Memory::unreadable_address() {
  static void* const page = mmap(nullptr, 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return reinterpret_cast<std::uint64_t>(page);
}

}  // namespace cutape::replay
