// Writes the statements that rebuild a call's arguments, in the steps that a replay takes.
#pragma once

#include <functional>
#include <map>

#include "tools/share/reproducer/source_text.hpp"

namespace cutape::reproducer {

class CallWriter {
 public:
  // Gives the variable of the buffer at a path, and that of the plan, if one has been made.
  using Buffers = std::function<std::string(const std::string& path, const std::string& plan)>;
  using Paths = std::function<std::string(std::string_view parameter)>;

  // `labels` name a graph's tensors by uid.
  CallWriter(Statements& out, Buffers buffers, std::map<std::int64_t, std::string> labels, bool needs_gpu,
             std::vector<std::string>& notes)
      : out_(out),
        buffers_(std::move(buffers)),
        labels_(std::move(labels)),
        needs_gpu_(needs_gpu),
        notes_(notes) {}

  // Returns the expression that makes the call. `target` stands for the parameter that a step is about.
  std::string call(const api::Function& function, const Node& arguments, const Paths& path_of,
                   const std::string& target = {});

  // The variable of the CUDA graph that a call populates; empty if there is none.
  [[nodiscard]] const std::string& cuda_graph() const { return cuda_graph_; }
  // Likewise, that of how many engines or algorithms a call offers.
  [[nodiscard]] const std::string& candidates() const { return candidates_; }

 private:
  std::string argument(const api::Parameter& parameter, const Node& call, const std::string& path);
  std::string stand_in(const api::Parameter& parameter, const Node& call, const std::string& path);
  std::string room_for_output(const api::Parameter& parameter, const Node& call);
  std::string word(const Value& value, const std::string& path, std::string_view hint);
  Literals payload(const Value& value, const std::string& path);

  std::string object(const NodeRef& recipe, const std::string& path, std::string_view hint);
  std::string fresh_object(const Node& recipe, const std::string& path, std::string_view hint);
  std::string classic_object(const Node& recipe, const std::string& path, std::string_view hint);
  std::string backend_object(const Node& recipe, const std::string& path);
  std::string lt_object(const api::LtKind& kind, const Node& recipe, const std::string& path,
                        std::string_view hint);
  std::string lt_algorithm(const Node& recipe, const Node& call);

  Statements& out_;
  Buffers buffers_;
  std::map<std::int64_t, std::string> labels_;
  bool needs_gpu_;
  std::vector<std::string>& notes_;
  std::map<std::string, std::string> variables_;  // by object key
  std::string plan_;
  std::string cuda_graph_;
  std::string candidates_;
};

}  // namespace cutape::reproducer
