// Gathers what a reproducer of a call must know, for `export` and `bundle`.
#pragma once

#include "tools/cli/replayer.hpp"
#include "tools/cli/verbs.hpp"
#include "tools/share/reproducer/reproducer.hpp"

namespace cutape::cli {

// A checked replay, which shows the reproducer where to look. Nothing with --cpu, and the verdict is
// "cannot-run" where there is no GPU. `variables` are added to the worker's.
std::optional<Comparison> try_replay(const store::Trace& trace, const Subject& subject,
                                     const SharingOptions& options,
                                     std::map<std::string, std::string> variables = {});

// "non-finite on recorded data, with 9.19.0 on NVIDIA H100", and the reason. Empty if it did not run.
std::vector<std::string> replay_lines(const std::optional<Comparison>& replayed);

reproducer::Subject describe(const store::Trace& trace, const Subject& subject, const SharingOptions& options,
                             const std::optional<Comparison>& replayed);

}  // namespace cutape::cli
