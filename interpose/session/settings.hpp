// What the CUTAPE_* variables ask for, read once when the shim is loaded.
#pragma once

#include <cstdint>
#include <string>

#include "interpose/inspect/inspector.hpp"
#include "interpose/steer/steering.hpp"

namespace cutape::session {

struct Settings {
  std::string output;  // may hold %h, %p and %r
  std::string start_folder;
  std::string journal_folder;
  std::string run;
  std::string recorder;  // the birth of `cutape record`
  std::uint64_t max_size = 0;
  bool keep_all = false;
  bool blame = false;
  inspect::Wishes wishes;
  steer::Wishes steering;
  int first_pid = 0;      // differs in a child of fork
  std::string complaint;  // about a value that was not understood

  // Absolute, for this process as it is now.
  [[nodiscard]] std::string trace_path() const;
};

const Settings& settings();

}  // namespace cutape::session
