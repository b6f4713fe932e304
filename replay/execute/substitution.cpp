#include "replay/execute/substitution.hpp"

#include <fmt/core.h>

#include "replay/execute/questions.hpp"
#include "schema/model/error.hpp"
#include "schema/model/names.hpp"
#include "schema/problem/graph/overrides.hpp"
#include "schema/problem/problem.hpp"

namespace cutape::replay {
namespace {

using api::Library;

std::string refusal(const StepFailed& failure) {
  return fmt::format("{} gave {} here", failure.what(), failure.status);
}

// Returns the first of the heuristics' engines that gives a plan, and has the builder use that plan.
std::uint64_t substitute_default(Libraries& libraries, Builder& builder, const Node& recipe,
                                 const NodeRef& graph) {
  GraphQuestions questions(libraries, builder);
  for (const auto mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    for (const std::uint64_t config : questions.heuristic(graph, mode)) {
      const std::uint64_t plan = builder.blank_backend(names::plan);
      const std::uint64_t handle = builder.object(make_node("cudnnHandle_t"), "handle");
      libraries.call("cudnnBackendSetAttribute", plan, CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, 1,
                     &handle);
      if (libraries.call("cudnnBackendSetAttribute", plan, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG,
                         CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &config) != 0 ||
          libraries.call("cudnnBackendFinalize", plan) != 0) {
        continue;
      }
      builder.substitute(recipe, plan);
      return questions.engine_of(config);
    }
  }
  throw StepFailed("finding any engine for the graph",
                   libraries.status_name(Library::cudnn, CUDNN_STATUS_NOT_SUPPORTED),
                   libraries.last_error(Library::cudnn));
}

// The workspace that a plan needs for the shapes that the call overrides; 0 if the library does not say.
std::int64_t overridden_workspace(Libraries& libraries, Builder& builder, const Node& call) {
  const std::uint64_t handle = builder.object(make_node("cudnnHandle_t"), "handle");
  const std::uint64_t plan = builder.object(call["executionPlan"].node, "executionPlan");
  const std::uint64_t shapes =
      builder.object(problem::only_overrides(*call["variantPack"].node), "variantPack");
  std::int64_t bytes = 0;
  try {
    if (libraries.call("cudnnGetExecutionPlanWorkspaceSize", handle, plan, shapes, &bytes) != 0)
      libraries.last_error(Library::cudnn);
  } catch (const CannotRun&) {
    return 0;  // Before 9.23 there is no such function, and a plan has one size for all shapes.
  }
  return bytes;
}

std::string default_lt_algorithm(Libraries& libraries, Builder& builder, const Node& call) {
  const auto results =
      LtQuestions(libraries, builder, call).heuristic(call["workspaceSizeInBytes"].as_integer(), 1);
  builder.check(Library::cublas_lt, results.empty() ? CUBLAS_STATUS_NOT_SUPPORTED : 0,
                "finding any algorithm for the product");
  builder.substitute(*call["algo"].node, builder.host_copy(bytes_of(results.front().algo)));
  int id = -1;
  std::size_t written = 0;
  libraries.call("cublasLtMatmulAlgoConfigGetAttribute", &results.front().algo, CUBLASLT_ALGO_CONFIG_ID, &id,
                 sizeof id, &written);
  return fmt::format("algo {}", id);
}

// What must be known of a trial that ends before the library has chosen.
Trial while_choosing(Trial trial) {
  trial.engine.clear();
  trial.substitutions.emplace_back("the library's first choice was to run in place of the job's");
  return trial;
}

}  // namespace

void choose_plan(Libraries& libraries, Builder& builder, const Request& request, Trial& trial,
                 const Report& report) {
  const NodeRef& plan = (*request.call)["executionPlan"].node;
  if (plan->find(names::finalized) == nullptr) return;
  const problem::Graph graph(plan);
  GraphQuestions questions(libraries, builder);
  const bool same_release = !request.is_of_other_release(trial.machine.library_version);
  std::string why = same_release || !graph.node ? "" : "engine numbers belong to one release";
  if (request.drops_choice && graph.node) why = "that is what this trial is for";
  std::uint64_t engine = 0;
  if (!why.empty()) report(while_choosing(trial));
  if (graph.node) builder.object(graph.node, "executionPlan");
  try {
    if (why.empty()) builder.object(plan, "executionPlan");
    if (const NodeRef& recipe = (*plan)[names::plan_config][names::config_engine].node; recipe && why.empty())
      engine = builder.object(recipe, "executionPlan");
  } catch (const StepFailed& failure) {
    if (request.keeps_choice || !graph.node) throw;
    why = refusal(failure);
    report(while_choosing(trial));
  }
  if (!why.empty()) {
    engine = substitute_default(libraries, builder, *plan, graph.node);
    trial.engine = fmt::format("engine {}", questions.number(engine, CUDNN_ATTR_ENGINE_GLOBAL_INDEX));
    trial.substitutions.push_back(
        fmt::format("the library's first choice, {}, ran in place of the job's {}: {}", trial.engine,
                    graph.engine.text(), why));
    report(trial);
  }
  if (engine != 0) trial.numerical_notes = questions.numerical_notes(engine);
  trial.workspace_bytes =
      questions.number(builder.object(plan, "executionPlan"), CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE);
  if (problem::has_overrides((*request.call)["variantPack"]))
    trial.workspace_bytes =
        std::max(trial.workspace_bytes, overridden_workspace(libraries, builder, *request.call));
}

bool has_lt_algorithm(const problem::Problem& problem) {
  return problem.as<problem::LtMatmul>() != nullptr && problem.purpose == problem::Purpose::run &&
         problem.candidate.is_chosen();
}

void choose_lt_algorithm(Libraries& libraries, Builder& builder, const Request& request, Trial& trial,
                         const Report& report) {
  const Node& call = *request.call;
  const api::Function& check = Libraries::find("cublasLtMatmulAlgoCheck");
  const NodeRef question =
      call.with("operationDesc", call["computeDesc"])->with("result", Value::marker(Kind::output));
  try {
    const Slots slots = builder.arguments(check, *question, [](std::string_view name) {
      return std::string(name == "operationDesc" ? "computeDesc" : name);
    });
    // If the library refused the job's algorithm, the replay must meet that refusal and not replace the
    // algorithm.
    if (request.recorded_success)
      builder.check(Library::cublas_lt, static_cast<std::int32_t>(libraries.invoke(check, slots)),
                    "cublasLtMatmulAlgoCheck");
    trial.numerical_notes =
        LtQuestions(libraries, builder, call).numerical_notes(slots.at(check.parameter("algo")->slot));
  } catch (const StepFailed& failure) {
    if (request.keeps_choice) throw;
    report(while_choosing(trial));
    trial.engine = default_lt_algorithm(libraries, builder, call);
    trial.substitutions.push_back(
        fmt::format("the library's first choice, {}, ran in place of the job's {}: {}", trial.engine,
                    problem::lt_candidate(call["algo"]).text(), refusal(failure)));
    report(trial);
  }
}

}  // namespace cutape::replay
