// Gives each of a call's buffers an address with the job's memory space, alignment and aliasing, and fills
// it.
#pragma once

#include <deque>
#include <map>

#include "replay/execute/device.hpp"
#include "replay/reference/fill.hpp"

namespace cutape::replay {

class Memory {
 public:
  // Throws CannotRun, with the numbers, if they do not fit. With no `device`, the call is one that the
  // library refuses on the host, and every buffer is a little host memory.
  Memory(const Device* device, const Node& call, std::vector<problem::Operand> operands, std::uint64_t seed);

  [[nodiscard]] std::uint64_t address(const std::string& path) const;

  // Replaces attention's statistics and output by those that follow from its other inputs. Returns a
  // note if it could not.
  std::string derive_attention_inputs(const Node& call);

  [[nodiscard]] bool outputs_collide() const;

  // Whether the outputs hold only finite numbers, from their first and last megabytes.
  [[nodiscard]] std::optional<bool> outputs_are_finite() const;

  // A page that faults when it is touched.
  static std::uint64_t unreadable_address();

 private:
  // Buffers that had one address in the job.
  struct Block {
    Buffer buffer;
    std::uint64_t below = 0;  // bytes that negative strides reach
    std::uint64_t above = 0;
    std::uint64_t address = 0;
    const problem::Operand* content = nullptr;
    std::optional<Pattern> pattern = std::nullopt;
  };

  [[nodiscard]] bool on_device(const Block& block) const {
    return device_ != nullptr && block.buffer.space != Space::host && block.buffer.space != Space::pinned;
  }
  void plan_blocks(const Node& call);
  void check_room() const;
  void allocate(Block& block);
  void fill(Block& block);
  void fill_pointees(const Block& block);
  void fill_with(const Block& where, std::uint64_t address, std::uint64_t bytes,
                 std::string_view period) const;
  void set_diagonal(const Block& where, std::uint64_t address, const problem::Operand& operand,
                    const problem::Layout& layout) const;

  const Device* device_;
  std::uint64_t seed_;
  std::vector<problem::Operand> operands_;
  std::deque<Block> blocks_;
  std::map<std::string, Block*> by_path_;
  std::vector<Allocation> allocations_;
};

}  // namespace cutape::replay
