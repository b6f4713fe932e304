// The verbs of the cutape command. Each takes its parsed options, prints, and returns the exit code.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace cutape::cli {

struct RecordOptions {
  std::string output;
  std::string keep;
  std::string max_size;
  std::string journal_folder;
  bool force = false;
  bool blame = false;
  bool watch = false;
  std::vector<std::string> capture;
  std::string capture_limit;
  std::vector<std::string> command;
};
int record(const RecordOptions& options);

// What the verbs that read one trace share.
struct TraceOptions {
  std::string trace;
  std::string call;
  bool json = false;
};

struct ListOptions : TraceOptions {
  bool failed = false;
  bool all = false;
  std::string function;
};
int list(const ListOptions& options);

struct ShowOptions : TraceOptions {
  bool process = false;
};
int show(const ShowOptions& options);

int diagnose_trace(const TraceOptions& options);

struct DiffOptions {
  std::string good;
  std::string bad;
  bool json = false;
};
int diff(const DiffOptions& options);

struct ReplayOptions : TraceOptions {
  bool all = false;
  std::string libraries;
  std::uint64_t seed = 0;
  double timeout_seconds = 120;
  std::string data;
  bool check = false;
  double check_seconds = 0;
  std::int64_t repeat = 1;
  bool cpu = false;
};
int replay(const ReplayOptions& options);

struct TensorsOptions : TraceOptions {
  std::string output;
};
int tensors(const TensorsOptions& options);

struct MergeOptions {
  std::vector<std::string> traces;
  std::string output;
  bool json = false;
};
int merge(const MergeOptions& options);

struct FoldOptions : TraceOptions {
  bool at_exit = false;
};
int fold(const FoldOptions& options);

int coverage(bool json);

}  // namespace cutape::cli
