// Finds a safe place for the journal and maps it.
//
// That is beside the trace if its disk is local. A mapping of a network file system can stall or fault,
// so there the journal goes to a node-local folder and is copied over. With no room anywhere, it is kept
// in memory alone. No descriptor stays open: the job may close or reuse any of them.
#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace cutape::session {

class Storage {
 public:
  // Throws only if there is no memory either.
  explicit Storage(std::uint64_t id);

  [[nodiscard]] std::span<char> memory() const { return memory_; }
  [[nodiscard]] const std::string& trace_path() const { return trace_; }
  // What this placement means that the trace may lack; empty if nothing.
  [[nodiscard]] const std::string& shortfall() const { return shortfall_; }

  // Whether the journal would not be found beside the trace as things stand.
  [[nodiscard]] bool needs_copy() const;
  // Puts a snapshot there. After the `last` one, the node-local file is removed.
  void save_copy(std::string_view snapshot, bool last);

  [[nodiscard]] bool spill(std::uint64_t offset, std::string_view bytes) const;

  // Returns why it failed, or nothing.
  [[nodiscard]] std::string write_tensors(std::uint64_t offset, std::string_view bytes) const;
  // On the trace's disk.
  [[nodiscard]] std::uint64_t free_bytes() const;

 private:
  // Returns 0 or an errno.
  [[nodiscard]] int append_beside(std::string_view suffix, std::uint64_t offset,
                                  std::string_view bytes) const;
  [[nodiscard]] std::string beside(std::string_view suffix) const;
  [[nodiscard]] bool make_folder() const;
  // Moves the trace to a temporary folder, since its own cannot be written.
  bool move_trace(int error);
  // Returns 0 or an errno.
  int map_file(const std::string& folder);
  void map_elsewhere(int error);

  std::string trace_;
  std::string stem_;
  std::string mapped_path_;
  std::span<char> memory_;
  std::string shortfall_;
};

}  // namespace cutape::session
