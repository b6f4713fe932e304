// Defines the verbs and their options.

#include <fmt/core.h>

#include "replay/worker/worker.hpp"
#include "schema/journal/location.hpp"
#include "schema/model/error.hpp"
#include "schema/text/quantities.hpp"
#include "tools/cli/json.hpp"
#include "tools/cli/output.hpp"
#include "tools/cli/parser.hpp"
#include "tools/cli/verbs.hpp"
#include "tools/launch/preload.hpp"

namespace cutape::cli {
namespace {

constexpr const char* libraries_help =
    "Take the libraries from this folder or environment, or from a release such as cudnn==9.24";

// CLI::Range lets NaN through.
CLI::Validator within(double least, double most) {
  const auto check = [=](const std::string& text) {
    const double number = std::strtod(text.c_str(), nullptr);
    return number >= least && number <= most
               ? ""
               : fmt::format("{} is not in the range {:g} to {:g}", text, least, most);
  };
  return {check, ""};
}

class CommandLine : public Parser {
 public:
  CommandLine()
      : Parser("a flight recorder and replayer for cuDNN, cuBLAS and cuBLASLt",
               "record -o job.db -- python train.py\ndiagnose job.db\nreplay job.db") {
    app().set_version_flag("--version", "cutape " CUTAPE_VERSION);
    app().add_flag_callback(
        "--preload-path",
        [this] { choose([] { return std::puts(launch::shim_path().c_str()) < 0 ? bad_input : done; }); },
        "Print the shim's path, for LD_PRELOAD in a job script or a notebook's kernel");
    add_record();
    add_diagnosis();
    add_list();
    add_show();
    add_replay();
    add_sweep();
    add_releases();
    add_minimize();
    add_tensors();
    add_sharing();
    add_report();
    add_merge();
    add_others();
  }

 private:
  [[nodiscard]] int print_manual() const {
    const std::string text = manual_ == "man"    ? manual::man_page(described(), CUTAPE_VERSION)
                             : manual_ == "bash" ? manual::bash_completion(described())
                                                 : manual::zsh_completion(described());
    if (manual_json_)
      print_json({{"text", text}});
    else
      std::fputs(text.c_str(), stdout);
    return done;
  }

  static void add_json(CLI::App& command, bool& json) {
    command.add_flag("--json", json, "Print one JSON object");
  }

  static void add_libraries(CLI::App& command, std::string& libraries) {
    command.add_option("--libs", libraries, libraries_help)->type_name("LIBS");
  }

  static void add_libraries(CLI::App& command, std::vector<std::string>& libraries) {
    command.add_option("--libs", libraries, std::string(libraries_help) + "; may be repeated")
        ->type_name("LIBS")
        ->allow_extra_args(false);
  }

  static void add_trace(CLI::App& command, TraceOptions& options, bool takes_call) {
    command.add_option("TRACE", options.trace, "A trace or a bundle")->required();
    if (takes_call)
      command.add_option(
          "CALL", options.call,
          "A call's id or a unique prefix; by default, the call that best explains the failure");
    add_json(command, options.json);
  }

  static void add_run(CLI::App& command, RunOptions& options, bool chooses_data = true) {
    add_trace(command, options, true);
    if (chooses_data)
      command
          .add_option("--data", options.data,
                      "What to run it on; by default the job's own data, where it was captured")
          ->transform(CLI::IsMember({"recorded", "synthetic"}, CLI::ignore_case));
    command.add_option("--seed", options.seed, "The seed of the synthetic data")->type_name("N");
    command.add_option("--repeat", options.repeat, "Run it N times, and report outputs that differ")
        ->type_name("N")
        ->check(CLI::Range(1, 1000000).description(""));
    command
        .add_option("--timeout", options.timeout_seconds,
                    "Seconds after which a call counts as hung; 120 by default")
        ->type_name("SECONDS")
        ->check(within(0.01, 1e6));
  }

  void add_record() {
    CLI::App& command = add_verb("record", "Run a command and record its cuDNN, cuBLAS and cuBLASLt calls",
                                 "record -o job.db -- python train.py\nrecord --watch -o job.db -- torchrun "
                                 "--nproc-per-node 8 train.py",
                                 [this] { return record(record_); });
    command
        .add_option("-o,--output", record_.output,
                    "The trace to write; %h, %p and %r stand for host, process id and rank")
        ->type_name("TRACE")
        ->envname(journal::output_variable);
    command.add_option("--keep", record_.keep, "Keep all events, or only the latest (the default)")
        ->transform(CLI::IsMember({"all", "latest"}, CLI::ignore_case))
        ->envname(journal::keep_variable);
    command
        .add_option("--max-size", record_.max_size,
                    "The limit for each process's journal and share of the trace; 48M by default")
        ->type_name("SIZE")
        ->envname(journal::max_size_variable);
    command
        .add_option("--journal-dir", record_.journal_folder,
                    "A node-local folder for journals; by default one is chosen if the trace is on a "
                    "network disk, ZFS or the like")
        ->type_name("DIR")
        ->envname(journal::journal_folder_variable);
    command.add_flag("--blame", record_.blame,
                     "Wait after every kernel launch, to name the one that kills the context; slow");
    command.add_flag("--core-dump", record_.core_dump,
                     "Name the faulting kernel at full speed, in a CUDA graph too; the job then aborts");
    command.add_flag("--watch", record_.watch, "Find where NaN or Inf begins, and save that call's tensors");
    command
        .add_option("--watch-memory", record_.watch_memory,
                    "The pinned host memory in which each GPU sets tensors aside; 256M by default")
        ->type_name("SIZE")
        ->envname(journal::watch_memory_variable);
    command.add_flag("--fingerprint", record_.fingerprint,
                     "Hash every call's inputs and outputs, so that diff finds where two runs part");
    command
        .add_option("--fingerprint-limit", record_.fingerprint_limit,
                    "The size at which the log of each GPU thins out; 512M by default")
        ->type_name("SIZE")
        ->envname(journal::fingerprint_limit_variable);
    command
        .add_option("--fingerprint-from", record_.fingerprint_from,
                    "Keep the log thin up to this fingerprint, as diff suggests")
        ->type_name("NUMBER")
        ->check(within(0, 1e15))
        ->envname(journal::fingerprint_from_variable);
    command
        .add_option(
            "--capture", record_.capture,
            "Save the tensors of each matching call's first occurrence, or with @N its Nth; may be repeated")
        ->type_name("CALL|GLOB")
        ->allow_extra_args(false)
        ->envname(journal::capture_variable);
    command
        .add_option("--capture-limit", record_.capture_limit,
                    "The most tensor data that a process saves; 16G by default")
        ->type_name("SIZE")
        ->envname(journal::capture_limit_variable);
    command.add_option("--rules", record_.rules, "Avoid or pin engines and algorithms, as this file says")
        ->type_name("FILE")
        ->envname(journal::rules_variable);
    command
        .add_option("--max-workspace", record_.max_workspace,
                    "Hide engines and algorithms that need more workspace")
        ->type_name("SIZE")
        ->envname(journal::max_workspace_variable);
    command.add_flag("-f,--force", record_.force, "Replace an existing trace");
    command.add_option("COMMAND", record_.command, "The job and its arguments")->required();
    command.positionals_at_end();
  }

  void add_diagnosis() {
    CLI::App& diagnosing =
        add_verb("diagnose", "Say whose fault a failure is, with the evidence and the next step",
                 "diagnose job.db", [this] { return diagnose_trace(diagnose_); });
    add_trace(diagnosing, diagnose_, false);
    diagnosing.get_option("TRACE")->description("A trace, a bundle, or any text that import reads");
    CLI::App& command =
        add_verb("diff", "Show what differs between a good and a bad run",
                 "diff good.db bad.db\ndiff good.db bad.db -o diff.html", [this] { return diff(diff_); });
    command.add_option("GOOD", diff_.good, "The trace of the run that worked")->required();
    command.add_option("BAD", diff_.bad, "The trace of the run that did not")->required();
    command.add_option("-o,--output", diff_.output, "Also draw where agreement ends, as a page of HTML")
        ->type_name("FILE");
    add_json(command, diff_.json);
  }

  void add_list() {
    CLI::App& command = add_verb("list", "List a trace's distinct calls, one line each",
                                 "list job.db --function 'cublasLt*'", [this] { return list(list_); });
    add_trace(command, list_, false);
    command.add_flag("--failed", list_.failed, "Only calls that did not succeed");
    command.add_option("--function", list_.function, "Only functions that match")->type_name("GLOB");
    command.add_flag("--all", list_.all, "Also set-up calls, queries and routine probing");
  }

  void add_show() {
    CLI::App& command = add_verb("show", "Show one call in full: arguments, outcome and stack",
                                 "show job.db 873c", [this] { return show(show_); });
    add_trace(command, show_, true);
    command.add_flag("--process", show_.process,
                     "Show the processes instead: libraries, GPUs, environment and how each ended");
  }

  void add_replay() {
    CLI::App& command =
        add_verb("replay", "Run a recorded call again, with no framework",
                 "replay job.db\nreplay job.db 873c --check --libs ~/other-env\nreplay fault.tar.gz --cpu",
                 [this] { return replay(replay_); });
    add_run(command, replay_);
    command.add_flag("--all", replay_.all, "Replay every distinct compute call")->excludes("CALL");
    add_libraries(command, replay_.libraries);
    command.add_flag("--check", replay_.check,
                     "Compare the results with a CPU reference in double precision");
    command
        .add_option(
            "--check-seconds", replay_.check_seconds,
            "Like --check, with a sample that takes about this long on one core; 8 by default, 1 with --all")
        ->type_name("SECONDS")
        ->check(within(0.001, 1e5));
    command
        .add_flag("--cpu", replay_.cpu, "Run only the reference, and judge the job's recorded outputs by it")
        ->excludes("--libs", "--repeat");
    command
        .add_option("--device", replay_.device,
                    "Run on this GPU; with all, on each in turn, and compare their bits")
        ->type_name("N|all")
        ->excludes("--all", "--cpu");
  }

  void add_sweep() {
    CLI::App& command = add_verb("sweep", "Run a call under every engine or algorithm, and on other releases",
                                 "sweep job.db --libs cudnn-9.14 --libs cudnn-9.19 --write-rules job.rules",
                                 [this] { return sweep(sweep_); });
    add_run(command, sweep_);
    add_libraries(command, sweep_.libraries);
    command
        .add_option("--check-seconds", sweep_.check_seconds,
                    "The reference's sample for each candidate, in seconds of one core; 0.2 by default")
        ->type_name("SECONDS")
        ->check(within(0.001, 1e5));
    command
        .add_option("--write-rules", sweep_.rules,
                    "Write rules that avoid the bad candidates, and an errata file beside them")
        ->type_name("FILE");
    command
        .add_option("--max-workspace", sweep_.max_workspace,
                    "Let the rules also avoid candidates that need more")
        ->type_name("SIZE")
        ->needs("--write-rules");
    command
        .add_flag("--stored", sweep_.stored, "Run nothing, and show the latest sweep that the trace holds")
        ->excludes("--libs");
  }

  void add_releases() {
    CLI::App& command =
        add_verb("bisect", "Find the release in which a call's fault began, and the one that fixed it",
                 "bisect job.db", [this] { return bisect(bisect_); });
    add_run(command, bisect_);
    command.add_option("--good", bisect_.good, "A release that is known to be good")->type_name("RELEASE");
    command.add_option("--bad", bisect_.bad, "A release that is known to be bad; by default the job's")
        ->type_name("RELEASE");
    command
        .add_option("--slower", bisect_.slower_percent,
                    "Call a release bad if it is so much slower than the good one, or the job's")
        ->type_name("PERCENT")
        ->check(within(1, 1e6));
    command.add_flag("--every", bisect_.every, "Try every release, since a fault can come and go");
    command.add_flag("--offline", bisect_.offline,
                     "Try only the releases in the cache and the one that is installed");
    CLI::App& fetching =
        add_verb("fetch", "Get releases through pip, and list, limit or clear their cache",
                 "fetch cudnn==9.24 --for job.db\nfetch --limit 5G", [this] { return fetch(fetch_); });
    fetching.add_option("RELEASE", fetch_.releases, "Such as cudnn==9.24, cublas==13.4 or cudnn==latest");
    fetching
        .add_option("--for", fetch_.trace,
                    "Take the major version of CUDA from this job, and not from this machine")
        ->type_name("TRACE");
    fetching.add_option("--cuda", fetch_.cuda, "Take this major version of CUDA")
        ->type_name("N")
        ->check(within(11, 99))
        ->excludes("--for");
    fetching.add_option("--limit", fetch_.limit, "From now on, keep the cache to this size; 20G by default")
        ->type_name("SIZE");
    fetching.add_flag("--clear", fetch_.clear, "Remove every release that is not in use");
    add_json(fetching, fetch_.json);
  }

  void add_minimize() {
    CLI::App& command = add_verb("minimize", "Shrink a failing call while it fails in the same way",
                                 "minimize job.db -o small.db", [this] { return minimize(minimize_); });
    add_run(command, minimize_);
    command.add_option("-o,--output", minimize_.output, "The trace to write")->type_name("TRACE")->required();
    add_libraries(command, minimize_.libraries);
    command
        .add_option("--time-limit", minimize_.time_limit_seconds,
                    "Seconds after which it stops with the best so far; 600 by default")
        ->type_name("SECONDS")
        ->check(within(0.001, 1e6));
  }

  void add_tensors() {
    CLI::App& command =
        add_verb("tensors", "List a captured call's tensors, or write them out for NumPy or PyTorch",
                 "tensors job.db -o call.safetensors", [this] { return tensors(tensors_); });
    add_trace(command, tensors_, true);
    command
        .add_option("-o,--output", tensors_.output,
                    "A folder for .npy files, or one file that ends in .safetensors")
        ->type_name("PATH");
  }

  static void add_sharing(CLI::App& command, SharingOptions& options) {
    add_libraries(command, options.libraries);
    command.add_flag("--cpu", options.cpu, "Do not replay the call first")->excludes("--libs");
  }

  void add_sharing() {
    CLI::App& exporting =
        add_verb("export", "Write a call as a C++ program that needs only NVIDIA's libraries",
                 "export job.db -o reproducer", [this] { return export_call(export_); });
    exporting.add_option("-o,--output", export_.output, "The folder to write")->type_name("DIR")->required();
    exporting
        .add_option("--format", export_.format, "C++, or for a plain convolution or GEMM a PyTorch script")
        ->transform(CLI::IsMember({"cpp", "torch"}, CLI::ignore_case));
    add_run(exporting, export_);
    add_sharing(exporting, export_);
    CLI::App& bundling =
        add_verb("bundle", "Pack a call for vendor support, without your names, paths or data",
                 "bundle job.db -o fault.tar.gz\nbundle small.db --with-data -o fault.tar.gz",
                 [this] { return write_bundle(bundle_); });
    bundling.add_option("-o,--output", bundle_.output, "The archive to write")
        ->type_name("FILE.tar.gz")
        ->required();
    bundling.add_flag("--with-data", bundle_.with_data, "Add the job's own tensors of the call");
    add_run(bundling, bundle_, false);
    add_sharing(bundling, bundle_);
    bundling
        .add_flag("--investigate", bundle_.investigate,
                  "First minimize it, sweep it, and try the releases in the cache, for the summary")
        ->excludes("--cpu");
  }

  void add_report() {
    CLI::App& command =
        add_verb("report", "Write a trace as a web page, as text for a bug report, or as a timeline",
                 "report job.db -o job.html\nreport job.db --format markdown",
                 [this] { return write_report(report_); });
    add_trace(command, report_, false);
    command.add_option("-o,--output", report_.output, "The file to write")->type_name("FILE");
    command
        .add_option("--format", report_.format,
                    "By default markdown for FILE.md, perfetto for FILE.json, and else html")
        ->transform(CLI::IsMember({"html", "markdown", "perfetto"}, CLI::ignore_case));
  }

  void add_merge() {
    CLI::App& importing =
        add_verb("import", "Turn the libraries' logs or a framework's error text into a trace",
                 "import cudnn.log cublas.log -o job.db", [this] { return import_logs(merge_); });
    importing.add_option("LOG", merge_.inputs, "Logs, or any text with one in it; - is the standard input")
        ->required();
    importing.add_option("-o,--output", merge_.output, "The trace to write")->type_name("TRACE")->required();
    add_json(importing, merge_.json);
    CLI::App& command = add_verb("merge", "Join traces, such as those of several hosts",
                                 "merge job-*.db -o job.db", [this] { return merge(merge_); });
    command.add_option("TRACE", merge_.inputs, "The traces to join")->required();
    command.add_option("-o,--output", merge_.output, "The trace to write")->type_name("TRACE")->required();
    add_json(command, merge_.json);
  }

  void add_others() {
    CLI::App& folding =
        add_verb("fold", "Fold waiting journals into their trace, as every other verb does first",
                 "fold job.db", [this] { return fold(fold_); });
    add_trace(folding, fold_, false);
    folding.add_flag("--at-exit", fold_.at_exit)->group("");
    CLI::App& covering = add_verb("coverage", "Print what is recorded and what replays, by function family",
                                  "coverage", [this] { return coverage(coverage_); });
    covering.add_flag("--described", coverage_.described,
                      "List each of the vendor's names that cutape describes");
    add_json(covering, coverage_.json);
    CLI::App& describing = add_verb("manual", "Print the man page, or the completions for bash or zsh",
                                    "manual man | man -l -\nmanual bash >> ~/.bash_completion",
                                    [this] { return print_manual(); });
    describing.add_option("FORM", manual_, "Which of them")
        ->required()
        ->transform(CLI::IsMember({"man", "bash", "zsh"}, CLI::ignore_case));
    add_json(describing, manual_json_);
    add_verb(replay::worker_verb, "", "", replay::serve).group("");
  }

  RecordOptions record_;
  TraceOptions diagnose_;
  DiffOptions diff_;
  ListOptions list_;
  ShowOptions show_;
  ReplayOptions replay_;
  SweepOptions sweep_;
  BisectOptions bisect_;
  FetchOptions fetch_;
  MinimizeOptions minimize_;
  TensorsOptions tensors_;
  ExportOptions export_;
  BundleOptions bundle_;
  ReportOptions report_;
  MergeOptions merge_;
  FoldOptions fold_;
  CoverageOptions coverage_;
  std::string manual_;
  bool manual_json_ = false;
};

}  // namespace

int run_command_line(int count, char** arguments) {
  return CommandLine().run({arguments, arguments + count});
}

std::optional<std::uint64_t> size_option(const std::string& option, const std::string& text) {
  if (text.empty()) return std::nullopt;
  const auto size = parse_size(text);
  if (!size) throw BadInput(option + " is '" + text + "', and must be a size, such as 256M");
  return size;
}

}  // namespace cutape::cli
