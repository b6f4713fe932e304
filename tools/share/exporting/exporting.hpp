// Gathers what a reproducer of a call must know, from the trace and from a replay.
#pragma once

#include "tools/rerun/replayer.hpp"
#include "tools/share/reproducer/reproducer.hpp"

namespace cutape::exporting {

using choice::Target;
using rerun::Comparison;

struct Options : rerun::Options {
  bool replays = true;  // replay the call before the reproducer is written
};

// A checked replay, which shows the reproducer where to look. Its verdict is cannot_run where there is no
// GPU.
std::optional<Comparison> try_replay(const store::Trace& trace, const Target& target, const Options& options);

// "non-finite on recorded data, with 9.19.0 on NVIDIA H100", and the reason. Empty if the call did not run.
std::vector<std::string> replay_lines(const std::optional<Comparison>& replayed);

reproducer::Subject describe(const store::Trace& trace, const Target& target, const Options& options,
                             const std::optional<Comparison>& replayed);

enum class Format : std::uint8_t { cpp, torch };

struct Exported {
  reproducer::Reproducer reproducer;
  std::optional<Comparison> replayed;
};

// Writes the reproducer's files into the folder. Throws CannotRun for a call that cannot be made again.
Exported export_call(const store::Trace& trace, const Target& target, const Options& options, Format format,
                     const std::filesystem::path& folder);

}  // namespace cutape::exporting
