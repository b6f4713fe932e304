// Turns a call's tree back into arguments: it walks recipes to rebuild handles and descriptors.
//
// What it makes lives as long as it does. A path names a value's place in the main call, which is how
// buffers are found.
#pragma once

#include <deque>
#include <functional>
#include <map>

#include "replay/execute/libraries.hpp"
#include "replay/execute/memory.hpp"

namespace cutape::replay {

// The library refused a step on the way to the call.
class StepFailed : public std::runtime_error {
 public:
  StepFailed(const std::string& step, std::string status_name, std::string library_reason)
      : std::runtime_error(step), status(std::move(status_name)), reason(std::move(library_reason)) {}

  std::string status;
  std::string reason;
};

class Builder {
 public:
  // `device` is null for a call that is replayed on the host alone.
  Builder(Libraries& libraries, const Device* device, Trial& trial)
      : libraries_(libraries), device_(device), trial_(trial) {}
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;
  ~Builder();

  // Must outlive the builder. Until it is given, nothing that holds a buffer can be built.
  void use(const Memory& memory) { memory_ = &memory; }

  // `path_of` gives each parameter's path. The parameter `skipped` is left for the caller to fill.
  Slots arguments(const api::Function& function, const Node& call,
                  const std::function<std::string(std::string_view)>& path_of, int skipped = -1);

  std::uint64_t object(const NodeRef& recipe, const std::string& path);
  // An empty backend descriptor, for the library to fill.
  std::uint64_t blank_backend(std::string_view type);
  // From now on `recipe` stands for this object.
  void substitute(const Node& recipe, std::uint64_t object) {
    built_[std::to_string(recipe.digest())] = object;
  }

  // Throws StepFailed unless the status is success.
  void check(api::Library library, std::int32_t status, const std::string& step);

  // Zeroed host memory that starts with `bytes`.
  std::uint64_t host_copy(std::string_view bytes, std::size_t room = 0);

  // The CUDA graph that a call populates; null if none has been asked for.
  [[nodiscard]] const Allocation& cuda_graph() const { return cuda_graph_; }

 private:
  std::uint64_t argument(const api::Parameter& parameter, const Node& call, const std::string& path);
  std::uint64_t stand_in(const api::Parameter& parameter, const Node& call, const std::string& path);
  std::uint64_t room_for_output(const api::Parameter& parameter, const Node& call);
  // One element of an array of pointers or objects, and then the whole of an attribute's payload.
  std::uint64_t word(const Value& value, const std::string& path);
  std::string payload(const Value& value, const std::string& path);

  std::uint64_t blank(std::string_view type);
  std::uint64_t classic_object(const Node& recipe, const std::string& path);

  std::uint64_t backend_object(const Node& recipe, const std::string& path);
  void set_backend_attribute(std::uint64_t descriptor, const Node& recipe, const Field& attribute,
                             const std::string& path);
  std::uint64_t lt_object(const api::LtKind& kind, const Node& recipe, const std::string& path);
  void set_lt_attributes(const api::LtKind& kind, std::uint64_t descriptor, const Node& recipe,
                         const std::string& path);
  std::uint64_t lt_algorithm(const Node& recipe, const Node& call);

  Libraries& libraries_;
  const Device* device_;
  Trial& trial_;  // takes notes of what could not be kept
  const Memory* memory_ = nullptr;
  std::map<std::string, std::uint64_t> built_;
  std::vector<std::pair<std::string, std::uint64_t>> to_destroy_;
  std::deque<std::vector<std::max_align_t>> host_;
  Allocation cuda_graph_;
};

}  // namespace cutape::replay
