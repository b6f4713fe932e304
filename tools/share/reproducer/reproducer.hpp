// One call as a program that needs nothing of cutape's.
#pragma once

#include "replay/execute/trial.hpp"
#include "replay/reference/recording.hpp"
#include "schema/store/bundle_file.hpp"

namespace cutape::reproducer {

struct Subject {
  replay::Request request;
  const replay::Recording* recording = nullptr;  // null for synthetic data
  formula::Numerics numerics = {};
  std::map<std::string, std::string> environment = {};  // that the libraries' results depend on
  std::vector<std::string> remarks = {};                // for the reproducer's first lines
  // What an earlier run of the call gave, if known. That run's worst elements are among those that are
  // compared.
  std::optional<replay::Judgement> judgement = std::nullopt;
  double timeout_seconds = 120;
  bool was_declined = false;        // in the job, as not supported
  bool writes_derived_data = true;  // if false, derived inputs are estimated, which needs no files
};

struct Reproducer {
  std::vector<store::Member> files;  // they read from the subject's recording
  std::string command;               // builds and runs the reproducer, in its folder
  std::vector<std::string> notes;    // how the reproducer differs from the job's call
  bool needs_gpu = true;
};

// Both throw CannotRun for a call that cannot be made again.
Reproducer as_cpp(const Subject& subject);
// Throws BadInput for anything but a plain convolution or GEMM.
Reproducer as_torch(const Subject& subject);

// A recorded tensor's packed bytes.
store::Member tensor_file(std::string name, const problem::Operand& tensor,
                          const replay::Recording& recording);

}  // namespace cutape::reproducer
