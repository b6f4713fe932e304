// Describes the process and the libraries that it has loaded.
#pragma once

#include <atomic>
#include <vector>

#include "interpose/loader/modules.hpp"
#include "schema/model/value.hpp"

namespace cutape::session {

// Set by the shim's constructor, which runs after those of the other libraries loaded at start-up.
extern std::atomic<bool> start_up_is_over;

// Host, rank, command line and the allowed environment variables.
NodeRef process_fact();

// One for each CUDA library file. `called` is a library that a call has reached, or null: only such a
// library, the cuBLASLt that a cuBLAS depends on, and those of start-up are known to be ready to be asked
// their version.
std::vector<NodeRef> library_facts(const loader::Modules& modules, const loader::Module* called);

// The driver's version and the GPUs, once the job has initialised them.
std::vector<NodeRef> device_facts();

// Something that the trace lacks, in words.
NodeRef gap_fact(std::string_view text);

// The file behind a module, with links resolved.
std::string real_path(const loader::Module& module);
std::string shim_path();

}  // namespace cutape::session
