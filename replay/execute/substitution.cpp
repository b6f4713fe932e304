#include "replay/execute/substitution.hpp"

#include <cublasLt.h>
#include <cudnn.h>
#include <fmt/core.h>

#include "schema/model/names.hpp"
#include "schema/model/text.hpp"
#include "schema/problem/graph.hpp"
#include "schema/problem/summary.hpp"

namespace cutape::replay {
namespace {

using api::Library;

std::string refusal(const StepFailed& failure) {
  return fmt::format("{} gave {} here", failure.what(), failure.status);
}

class PlanChooser {
 public:
  PlanChooser(Libraries& libraries, Builder& builder, const Node& plan)
      : libraries_(libraries), builder_(builder), plan_(plan) {}

  // Returns the first of the heuristics' engines that gives a plan, and has the builder use that plan.
  std::uint64_t substitute_default(const NodeRef& graph) {
    for (const auto mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
      for (const std::uint64_t config : candidates(graph, mode)) {
        const std::uint64_t plan = builder_.blank_backend(names::plan);
        const std::uint64_t handle = builder_.object(make_node("cudnnHandle_t"), "handle");
        libraries_.call("cudnnBackendSetAttribute", plan, CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE,
                        1, &handle);
        if (libraries_.call("cudnnBackendSetAttribute", plan, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG,
                            CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &config) != 0 ||
            libraries_.call("cudnnBackendFinalize", plan) != 0) {
          continue;
        }
        builder_.substitute(plan_, plan);
        std::uint64_t engine = builder_.blank_backend(names::engine);
        read(config, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &engine);
        return engine;
      }
    }
    throw StepFailed("finding any engine for the graph",
                     libraries_.status_name(Library::cudnn, CUDNN_STATUS_NOT_SUPPORTED),
                     libraries_.last_error(Library::cudnn));
  }

  std::int64_t number(std::uint64_t descriptor, cudnnBackendAttributeName_t name) {
    std::int64_t value = 0;
    read(descriptor, name, CUDNN_TYPE_INT64, 1, &value);
    return value;
  }

  std::vector<std::string> numerical_notes(std::uint64_t engine) {
    std::array<cudnnBackendNumericalNote_t, 64> codes{};
    std::int64_t count = 0;
    if (libraries_.call("cudnnBackendGetAttribute", engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                        CUDNN_TYPE_NUMERICAL_NOTE, codes.size(), &count, codes.data()) != 0)
      return {};
    std::vector<std::string> notes;
    for (const auto code : std::span(codes).first(std::clamp<std::size_t>(count, 0, codes.size())))
      notes.push_back(after(api::enumerator_name("cudnnBackendNumericalNote_t", code), "NOTE_"));
    return notes;
  }

 private:
  std::int64_t read(std::uint64_t descriptor, cudnnBackendAttributeName_t name,
                    cudnnBackendAttributeType_t type, std::int64_t room, void* into) {
    std::int64_t count = 0;
    builder_.check(Library::cudnn,
                   libraries_.call("cudnnBackendGetAttribute", descriptor, name, type, room, &count, into),
                   "reading " + api::enumerator_name("cudnnBackendAttributeName_t", name));
    return std::clamp<std::int64_t>(count, 0, room);
  }

  std::vector<std::uint64_t> candidates(const NodeRef& graph, cudnnBackendHeurMode_t mode) {
    constexpr std::int64_t room = 64;
    const NodeRef recipe = make_node(
        names::heuristic, {{"CUDNN_ATTR_ENGINEHEUR_MODE", Value::enumerator("cudnnBackendHeurMode_t", mode)},
                           {std::string(names::heuristic_graph), Value::tree(graph)}});
    const std::uint64_t heuristic = builder_.object(recipe, "heuristic");
    if (libraries_.call("cudnnBackendFinalize", heuristic) != 0) return {};
    std::vector<std::uint64_t> configs(room);
    for (std::uint64_t& config : configs) config = builder_.blank_backend(names::config);
    configs.resize(
        read(heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, room, configs.data()));
    return configs;
  }

  Libraries& libraries_;
  Builder& builder_;
  const Node& plan_;
};

std::string default_lt_algorithm(Libraries& libraries, Builder& builder, const Node& call) {
  const auto object = [&](const char* name) {
    return call[name].node ? builder.object(call[name].node, name) : 0;
  };
  NodeRef preference =
      make_node("cublasLtMatmulPreference_t",
                {{"CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES", call["workspaceSizeInBytes"]}});
  for (const std::string matrix : {"A", "B", "C", "D"}) {
    const auto alignment =
        static_cast<std::uint32_t>(call[matrix].as_buffer().value_or(Buffer{}).alignment());
    preference = preference->with("CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_" + matrix + "_BYTES",
                                  Value::scalar("uint32_t", &alignment, sizeof alignment));
  }
  cublasLtMatmulHeuristicResult_t result{};
  int found = 0;
  const std::int32_t status =
      libraries.call("cublasLtMatmulAlgoGetHeuristic", object("lightHandle"), object("computeDesc"),
                     object("Adesc"), object("Bdesc"), object("Cdesc"), object("Ddesc"),
                     builder.object(preference, "preference"), 1, &result, &found);
  builder.check(Library::cublas_lt, status == 0 && found == 0 ? CUBLAS_STATUS_NOT_SUPPORTED : status,
                "finding any algorithm for the product");
  builder.substitute(*call["algo"].node, builder.host_copy(bytes_of(result.algo)));
  int id = -1;
  std::size_t written = 0;
  libraries.call("cublasLtMatmulAlgoConfigGetAttribute", &result.algo, CUBLASLT_ALGO_CONFIG_ID, &id,
                 sizeof id, &written);
  return fmt::format("algo {}", id);
}

}  // namespace

void settle_plan(Libraries& libraries, Builder& builder, const Request& request, Trial& trial) {
  const NodeRef& plan = (*request.call)["executionPlan"].node;
  const problem::Graph graph(plan);
  PlanChooser chooser(libraries, builder, *plan);
  std::string why;
  std::uint64_t engine = 0;
  if (graph.node && plan->find(names::finalized) != nullptr) {
    builder.object(graph.node, "executionPlan");
    try {
      const bool same_release =
          request.recorded_version.empty() || request.recorded_version == trial.machine.library_version;
      if (same_release) builder.object(plan, "executionPlan");
      if (const NodeRef& recipe = (*plan)[names::plan_config][names::config_engine].node;
          recipe && same_release)
        engine = builder.object(recipe, "executionPlan");
      if (!same_release) why = "engine numbers belong to one release";
    } catch (const StepFailed& failure) {
      why = refusal(failure);
    }
  }
  if (!why.empty()) {
    engine = chooser.substitute_default(graph.node);
    trial.engine = fmt::format("engine {}", chooser.number(engine, CUDNN_ATTR_ENGINE_GLOBAL_INDEX));
    trial.substitutions.push_back(
        fmt::format("the library's first choice, {}, ran in place of the job's {}: {}", trial.engine,
                    graph.engine_text(false), why));
  }
  if (engine != 0) trial.numerical_notes = chooser.numerical_notes(engine);
  if (plan->find(names::finalized) != nullptr)
    trial.workspace_bytes =
        chooser.number(builder.object(plan, "executionPlan"), CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE);
}

void settle_lt_algorithm(Libraries& libraries, Builder& builder, const Request& request, Trial& trial) {
  const Node& call = *request.call;
  const api::Function& check = Libraries::find("cublasLtMatmulAlgoCheck");
  const NodeRef question =
      call.with("operationDesc", call["computeDesc"])->with("result", Value::marker(Kind::output));
  try {
    const Slots slots = builder.arguments(check, *question, [](std::string_view name) {
      return std::string(name == "operationDesc" ? "computeDesc" : name);
    });
    // An algorithm that the job was refused with must be refused again, not replaced.
    if (request.recorded_success)
      builder.check(Library::cublas_lt, static_cast<std::int32_t>(libraries.invoke(check, slots)),
                    "cublasLtMatmulAlgoCheck");
  } catch (const StepFailed& failure) {
    trial.engine = default_lt_algorithm(libraries, builder, call);
    trial.substitutions.push_back(
        fmt::format("the library's first choice, {}, ran in place of the job's {}: {}", trial.engine,
                    problem::algorithm_text(call, false), refusal(failure)));
  }
}

}  // namespace cutape::replay
