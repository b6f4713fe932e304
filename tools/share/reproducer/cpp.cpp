// Puts the C++ reproducer together.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "replay/execute/admission.hpp"
#include "schema/model/names.hpp"
#include "schema/problem/lt/groups.hpp"
#include "schema/problem/prerequisites.hpp"
#include "schema/problem/problem.hpp"
#include "schema/problem/unread.hpp"
#include "schema/text/strings.hpp"
#include "tools/share/reproducer/call_writer.hpp"
#include "tools/share/reproducer/check_writer.hpp"

namespace cutape::reproducer {

extern const char* const support_text;  // support.inc, embedded by the build

namespace {

// A section starts at a line "//@ WORD", and is needed if the program has that word.
std::string support_for(const std::string& program) {
  std::string text;
  for (std::string_view rest = support_text; !rest.empty();) {
    const std::size_t body = rest.find('\n') + 1;
    const std::size_t end = std::min(rest.find("//@", body), rest.size());
    if (body == 4 || contains(program, rest.substr(4, body - 5))) text += rest.substr(body, end - body);
    rest.remove_prefix(end);
  }
  return text;
}

std::string includes(bool is_cudnn) {
  std::string text = is_cudnn ? "#include <cudnn.h>\n" : "#include <cublasLt.h>\n#include <cublas_v2.h>\n";
  for (const char* header :
       {"cuda_runtime_api.h", "sys/mman.h", "unistd.h", "algorithm", "cmath", "csignal", "cstdint", "cstdio",
        "cstdlib", "cstring", "fstream", "map", "random", "string", "vector"})
    text += fmt::format("#include <{}>\n", header);
  return text;
}

std::string cmake_lists(bool is_cudnn) {
  return fmt::format(
      R"(# cmake -B build && cmake --build build && build/reproducer
cmake_minimum_required(VERSION 3.18)
project(reproducer LANGUAGES CXX)
find_package(CUDAToolkit REQUIRED)
add_executable(reproducer reproducer.cpp)
target_compile_features(reproducer PRIVATE cxx_std_17)
{})",
      is_cudnn ? R"(
# For another cuDNN, add -DCMAKE_PREFIX_PATH=FOLDER.
find_path(CUDNN_INCLUDE cudnn.h HINTS ${CUDAToolkit_INCLUDE_DIRS} REQUIRED)
find_library(CUDNN_LIBRARY NAMES cudnn libcudnn.so.9 libcudnn.so.8 NAMES_PER_DIR HINTS ${CUDAToolkit_LIBRARY_DIR} REQUIRED)
target_include_directories(reproducer PRIVATE ${CUDNN_INCLUDE})
target_link_libraries(reproducer PRIVATE ${CUDNN_LIBRARY} CUDA::cudart)
)"
               : "target_link_libraries(reproducer PRIVATE CUDA::cublas CUDA::cublasLt CUDA::cudart)\n");
}

// What the library's own function returns for "9.19.0"; 0 if the version is not known in full.
long version_number(const std::string& version) {
  const std::vector<std::string> parts = split(version, '.');
  if (parts.size() < 3) return 0;
  const auto part = [&](std::size_t at) { return std::strtol(parts[at].substr(0, 3).c_str(), nullptr, 10); };
  return part(0) * (part(0) < 9 ? 1000 : 10000) + part(1) * 100 + part(2);
}

std::string heading(const Subject& subject, const Reproducer& result) {
  const Node& call = *subject.request.call;
  std::string text =
      comment("//", fmt::format("{}: {}", call.type(), problem::Problem::of(call).summary())) + "//\n";
  for (const std::string& remark : subject.remarks) text += comment("//", remark);
  for (const std::string& note : result.notes) text += comment("//", "Note: " + note + ".");
  return text + fmt::format(
                    "//\n//   {}\n//\n// It exits with 1 if the fault shows, 0 if it does not, and 3 if it "
                    "cannot run here. The call is in main, last.\n\n",
                    result.command);
}

class Program {
 public:
  Program(const Subject& subject, Reproducer& result)
      : subject_(subject),
        result_(result),
        call_(subject.request.call),
        function_(*api::find_function(call_->type())),
        prerequisites_(result.needs_gpu && subject.recording == nullptr
                           ? problem::prerequisites_of(*call_)
                           : std::vector<problem::Prerequisite>{}),
        memory_(
            result.needs_gpu, *call_, operands(),
            result.needs_gpu ? replay::room_for(subject.request, operands(), result.notes) : replay::Room{}),
        filling_(memory_, *call_, {subject.request.seed, 0, subject.writes_derived_data}, subject.recording),
        data_(out_, memory_, filling_, subject.recording, result),
        calls_(
            out_,
            [this](const std::string& path, const std::string& bytes) { return data_.buffer(path, bytes); },
            labels(), result.needs_gpu, result.notes) {}

  std::string text() {
    if (!filling_.note().empty()) result_.notes.push_back(filling_.note());
    const std::string assumed = problem::assumed_sizes(
        *call_, subject_.recording != nullptr ? subject_.recording->inspection.sizes : Value{});
    if (!assumed.empty()) result_.notes.push_back(assumed);
    start();
    data_.declare();
    const std::string call = calls_.call(*call_, [](std::string_view name) { return std::string(name); });
    std::vector<std::string> earlier;
    for (const problem::Prerequisite& each : prerequisites_) {
      earlier.push_back(
          calls_.call(*each.call, [&](std::string_view name) { return each.shared.at(std::string(name)); }));
    }
    out_.blank();
    if (subject_.request.repeat > 1)
      out_.open(
          fmt::format("for (int run = 0; run < {} && verdict == no_fault; ++run)", subject_.request.repeat));
    run(earlier, call);
    if (subject_.request.repeat > 1) out_.close();
    out_.add(R"(std::puts(verdict == fault ? "the fault shows" : "no fault shows");)");
    out_.add("return verdict;");
    const std::string main = fmt::format("{}\nint main() {{\n{}}}\n", data_.type_definitions(), out_.text());
    return includes(function_.library == api::Library::cudnn) + "\n" + support_for(main) + "\n" + main;
  }

 private:
  [[nodiscard]] std::vector<problem::Operand> operands() const {
    std::vector<problem::Operand> all = subject_.recording != nullptr
                                            ? subject_.recording->inspection.operands(*call_)
                                            : problem::Problem::of(*call_).operands();
    for (const problem::Prerequisite& each : prerequisites_)
      all.insert(all.end(), each.operands.begin(), each.operands.end());
    return all;
  }

  [[nodiscard]] std::map<std::int64_t, std::string> labels() const {
    std::map<std::int64_t, std::string> all;
    for (const problem::Operand& operand : memory_.operands()) all[operand.uid] = operand.name;
    return all;
  }

  void start() {
    out_.add("expect_no_crash_or_hang();");
    for (const auto& [name, value] : subject_.environment)
      out_.add(fmt::format(R"(setenv("{}","{}",0);)", name, fmt::join(split(harmless(value), ' '), "")));
    const bool is_cudnn = function_.library == api::Library::cudnn;
    out_.add(fmt::format(R"(note_release("{}", {}(), {});)", is_cudnn ? "cuDNN" : "cuBLAS",
                         is_cudnn ? "cudnnGetVersion" : "cublasLtGetVersion",
                         version_number(subject_.request.recorded_version)));
    if (subject_.was_declined) out_.add("job_was_declined = true;");
    if (result_.needs_gpu)
      out_.add(R"(if (!has_gpu()) leave(cannot_run, "cannot run here: there is no GPU");)");
    out_.blank();
  }

  void run(const std::vector<std::string>& earlier, const std::string& call) {
    const std::vector<problem::Unread> unread = problem::Problem::of(*call_).unread();
    const bool computes = result_.needs_gpu && function_.category == api::Category::compute;
    const bool has_results = computes && !memory_.outputs_collide() && unread.empty();
    if (computes && !unread.empty())
      result_.notes.push_back(
          not_understood_text(unread) +
          ", so the results are unchecked, and a fault on the GPU may come from the inputs made here");
    data_.fill();
    for (const std::string& each : earlier)
      out_.add(fmt::format(R"(std::printf("to make its inputs: %s\n", name_of({}).c_str());)", each));
    CheckWriter checks(out_, data_, memory_, filling_, subject_, result_.notes);
    if (has_results) checks.before_call(memory_.tensors());
    out_.blank();
    out_.add(fmt::format("alarm(/*seconds=*/{});", std::ceil(subject_.timeout_seconds)));
    out_.add(function_.returns == api::Returns::status
                 ? fmt::format("expect_success(\"{}\", {});", function_.name, call)
                 : call + ";");
    if (!calls_.cuda_graph().empty()) {
      out_.add("cudaGraphExec_t launchable = nullptr;");
      out_.add(
          fmt::format("set_up(cudaGraphInstantiateWithFlags(&launchable, {}, 0));", calls_.cuda_graph()));
      out_.add("set_up(cudaGraphLaunch(launchable, nullptr));");
    }
    if (result_.needs_gpu) out_.add(R"(expect_success("the GPU", cudaDeviceSynchronize());)");
    out_.add("alarm(0);");
    if (!calls_.candidates().empty()) {
      out_.add(fmt::format(R"(std::printf("candidates: expected at least 1; actual %d\n", (int){});)",
                           calls_.candidates()));
      out_.add(fmt::format("if ({} == 0) verdict = fault;", calls_.candidates()));
    }
    out_.blank();
    if (has_results) checks.after_call(call_, memory_.tensors());
  }

  const Subject& subject_;
  Reproducer& result_;
  NodeRef call_;
  const api::Function& function_;
  std::vector<problem::Prerequisite> prerequisites_;
  replay::Memory memory_;
  replay::Filling filling_;
  Statements out_;
  DataWriter data_;
  CallWriter calls_;
};

}  // namespace

Reproducer as_cpp(const Subject& subject) {
  replay::admit(subject.request);
  const bool is_cudnn = api::find_function(subject.request.call->type())->library == api::Library::cudnn;
  Reproducer result;
  result.needs_gpu = replay::needs_gpu(subject.request);
  result.command = fmt::format("nvcc -std=c++17 reproducer.cpp -o reproducer {} && ./reproducer",
                               is_cudnn ? "-lcudnn" : "-lcublas -lcublasLt");
  const std::string program = Program(subject, result).text();
  result.files.insert(result.files.begin(),
                      {store::Member::of_text("reproducer.cpp", heading(subject, result) + program),
                       store::Member::of_text("CMakeLists.txt", cmake_lists(is_cudnn))});
  return result;
}

}  // namespace cutape::reproducer
