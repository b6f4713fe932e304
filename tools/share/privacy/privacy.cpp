#include "tools/share/privacy/privacy.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <regex>

#include "schema/installed/cudnn_parts.hpp"
#include "schema/journal/environment.hpp"
#include "schema/model/hazard.hpp"
#include "schema/store/bundle_file.hpp"
#include "schema/text/strings.hpp"

namespace cutape::privacy {
namespace {

constexpr std::size_t longest_name = 100;
constexpr std::size_t longest_text = 4000;
constexpr std::size_t longest_reason = 500;
constexpr std::size_t most_trials = 400;

// A bundle keeps these variables, besides those that change results.
constexpr auto allowed_variables = std::to_array<std::string_view>(
    {"CUDA_LAUNCH_BLOCKING", "CUDA_MODULE_LOADING", "CUDNN_CONV_WSCAP_DBG", "CUDNN_LIB_CONFIG",
     "PYTORCH_ALLOC_CONF", "PYTORCH_CUDA_ALLOC_CONF", "TF_DETERMINISTIC_OPS",
     "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE", "TORCH_BLAS_PREFER_CUBLASLT", "TORCH_CUDNN_V8_API_DISABLED",
     "WORLD_SIZE", "XLA_PYTHON_CLIENT_MEM_FRACTION", "XLA_PYTHON_CLIENT_PREALLOCATE"});

bool is_well_known(const std::string& name) {
  static const std::regex names(
      R"(usr|local|lib|lib64|bin|compat|targets|x86_64-linux(-gnu)?|python3[.0-9]*|(site|dist)-packages|torch|nvidia|)"
      R"(cu1\d|cudnn|cublas|cuda(-[.0-9]+|_runtime|_nvrtc|_nvcc|_cupti)?|nvvm|libdevice(\.10\.bc)?|ptxas|)"
      R"(lib(cuda|cudart|cupti|cutape|cublas|cublasLt|nvrtc(-builtins)?|nvJitLink|nccl|cu(fft|rand|solver|sparse|sparseLt|file)|)"
      R"(cudnn(_(engines_[a-z_]+|(ops|cnn|adv)_(infer|train)))?)\.so[.0-9]*)");
  const auto is_named_as = [&](std::string_view part) {
    const std::string start = std::string(part) + ".so";
    return name.starts_with(start) &&
           name.find_first_not_of(".0123456789", start.size()) == std::string::npos;
  };
  return name.size() < longest_name &&
         (std::regex_match(name, names) || std::ranges::any_of(installed::cudnn_parts(), is_named_as));
}

std::string only(const std::string& text, std::string_view letters) {
  return text.find_first_not_of(letters) == std::string::npos ? text : "";
}

Value without_paths(const Value& value) {
  if (value.kind == Kind::array && value.type == "char")
    return Value::text(privacy::without_paths(value.bytes));
  if (!value.node) return value;
  std::vector<Field> fields;
  for (const auto& [name, field] : value.node->fields()) fields.push_back({name, without_paths(field)});
  return Value::tree(make_node(value.node->type(), std::move(fields)));
}

}  // namespace

std::string without_paths(std::string_view text) {
  std::string kept;
  for (const std::string& line : split(text.substr(0, longest_text), '\n')) {
    std::size_t slash = 0;
    // The slash in "a / b" or "(1/4)" is arithmetic, and starts no path.
    const auto is_arithmetic = [&] {
      return slash > 0 && (line.substr(slash - 1, 3) == " / " ||
                           (line[slash - 1] != ' ' &&
                            line.find_first_not_of("0123456789", slash + 1) == line.find(')', slash) &&
                            contains(line.substr(slash), ")")));
    };
    while ((slash = line.find('/', slash)) != std::string::npos && is_arithmetic()) ++slash;
    // A path may hold spaces, so nothing shows where it ends, and the rest of the line is dropped.
    kept += (kept.empty() ? "" : "\n") +
            (slash == std::string::npos
                 ? line
                 : line.substr(0, line.find_last_of(" =", slash) + 1) + "(a path, left out)");
  }
  return kept;
}

std::string Filter::path(const std::string& original) {
  const std::vector<std::string> parts = split(original, '/');
  const auto kept = std::ranges::find_if_not(parts.rbegin(), parts.rend(), is_well_known).base();
  if (kept == parts.begin()) return original;
  const std::size_t place =
      places_.try_emplace(fmt::format("{}", fmt::join(parts.begin(), kept, "/")), places_.size() + 1)
          .first->second;
  return fmt::format("/place-{}{}{}", place, kept != parts.end() ? "/" : "",
                     fmt::join(kept, parts.end(), "/"));
}

store::Process Filter::process(const store::Process& original) {
  store::Process copy;
  for (const auto number :
       {&store::Process::id, &store::Process::pid, &store::Process::parent_pid, &store::Process::started_ns,
        &store::Process::read_ns, &store::Process::cuda_driver})
    copy.*number = original.*number;
  for (const auto number : {&store::Process::rank, &store::Process::exit_code, &store::Process::signal})
    copy.*number = original.*number;
  copy.run = store::excerpt_run;
  copy.host = "a host";
  copy.ending = original.ending;
  if (original.is_replay()) copy.command = original.command;
  copy.gpus = original.gpus;
  for (const installed::LibraryFile& file : original.libraries) {
    if (!is_well_known(file.name)) continue;
    copy.libraries.push_back({file.name, path(file.path), path(file.loaded_as),
                              only(file.build_id, "0123456789abcdef"), only(file.version, "0123456789."),
                              file.version_source, file.number});
  }
  for (const auto& [name, value] : original.environment) {
    if ((std::ranges::count(allowed_variables, name) > 0 || journal::changes_results(name)) &&
        !contains(value, "/") && value.size() < longest_name)
      copy.environment[name] = value;
    if (name != "LD_LIBRARY_PATH" && name != "LD_PRELOAD") continue;
    std::vector<std::string> entries = split(value, ':');
    for (std::string& entry : entries) entry = path(entry);
    copy.environment[name] = fmt::format("{}", fmt::join(entries, ":"));
  }
  return copy;
}

NodeRef Filter::fact(const Node& original) {
  const std::string& type = original.type();
  if (type == "fatal_launch") {
    const bool is_unnamed = original["kernel"].bytes == hazard::inside_graph;
    return make_node(
        type, {{"kernel", Value::text(is_unnamed ? hazard::inside_graph : "(its name is left out)")},
               {"error", original["error"]},
               {"core_dump", original["core_dump"].is_null() ? Value{} : Value::text("(a path, left out)")}});
  }
  // These hold numbers and names of our own, beside a stack.
  if (type == "hazard" || type == "context" || type == "blame")
    return without_paths(Value::tree(original.without("stack"))).node;
  if (type != "toolchain" && type != "framework" && type != "watch" && type != "steering") return nullptr;
  std::vector<Field> fields;
  for (const auto& [name, value] : original.fields()) {
    // After a plus, a version has the label of whoever built the package, so that part is dropped.
    fields.push_back({name, type == "toolchain"   ? Value::text(path(value.bytes))
                            : type == "framework" ? Value::text(value.bytes.substr(0, value.bytes.find('+')))
                                                  : without_paths(value)});
  }
  return make_node(type, std::move(fields));
}

std::vector<Field> allowed_details(const Value& details, bool keeps_outputs) {
  std::vector<Field> fields;
  for (const std::string name :
       {"pointers", "memory", "message", "inferred", "forked", "handle_device", "capture_error",
        "address_space_limit", "needed_workspace", "wider_scalars", "stray_entries", "outputs"}) {
    if (!details[name].is_null() && (name != "outputs" || keeps_outputs))
      fields.push_back({name, without_paths(details[name])});
  }
  return fields;
}

replay::Sweep shareable(replay::Sweep sweep, bool keeps_data) {
  const auto shorten = [](std::string& text) { text = without_paths(text.substr(0, longest_reason)); };
  sweep.planned = std::max(sweep.planned, sweep.trials.size());
  sweep.trials.resize(std::min(sweep.trials.size(), most_trials));
  if (sweep.why_unlisted) shorten(*sweep.why_unlisted);
  for (replay::SweepTrial& trial : sweep.trials) {
    trial.library.clear();
    // The reason for a wrong result quotes numbers from the job's data, so the reason is dropped.
    if (!keeps_data && trial.data == replay::DataKind::recorded &&
        trial.verdict != replay::Verdict::unsupported) {
      trial.reason.clear();
      trial.cause = trial.verdict == replay::Verdict::passed ? "" : trial.status;
    }
    shorten(trial.reason);
    shorten(trial.cause);
  }
  return sweep;
}

}  // namespace cutape::privacy
