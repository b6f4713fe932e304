"""Measures what recording costs a framework on a GPU, as ratios to a plain run with 95% intervals.

calls       The time added to one call (call_cost.py), which the cross-check needs.
steps       Several processes of each arm stay warm on the same cores, and take short bursts in shuffled
            order. Processes differ by more than the effect, so the unit of an interval is the process.
            The cross-check predicts the ratio from the calls in a step and the time added to each.
first-step  From starting the command to the end of its first step. Pairs run side by side on cores of their
            own, and half of them start with each arm.
"""

import argparse
import contextlib
import json
import os
import pathlib
import random
import re
import statistics
import sys
import time

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parent.parent))

import arms
import call_cost
import driving
import intervals

PARTS = ("calls", "steps", "first-step")
STEP_TARGETS = {
    "resnet_train": 1.005,
    "resnet_infer": 1.03,
    "gpt2_infer": 1.03,
    "attention_train": 1.03,
    "tiny_gemm": 1.06,
}
FIRST_STEP_TARGETS = {"resnet_train": 1.05, "jax_convnet": 1.05}
# About 6 GB of GPU memory in each process.
LARGE = {"resnet_train"}
BURST_SECONDS = 0.04
# The logs slow a step so much that a few bursts measure it, and more would take the others' time.
LOGGED_ROUNDS = 3
# The cycle of call_cost that stands for a function: the first that matches.
NEAREST_CYCLE = (
    (r"cublasLtMatmul", "compute/cublasLtMatmul"),
    (r"cublasLtMatmulAlgoGetHeuristic", "query/cublasLtMatmulAlgoGetHeuristic"),
    (r"cublasLt.*", "descriptor/lt_descriptors"),
    (r"cublas(Set|Get).*", "descriptor/cublas_handle"),
    (r"cublasGemm.*", "compute/cublasGemmEx"),
    (r"cublas.*", "compute/cublasSgemm"),
    (
        r"cudnnBackendExecute|cudnn(?!Get|Set|Create|Destroy).*(Forward|Backward).*",
        "compute/cudnnBackendExecute",
    ),
    (r"cudnnBackend.*", "descriptor/variant_pack"),
    (r".*", "descriptor/cudnnSetTensorNdDescriptor"),
)


class Benchmark:
    def __init__(self, options):
        self.options = options
        self.cores = sorted(os.sched_getaffinity(0))
        self.start = time.monotonic()
        self.deadline = self.start + options.budget
        self.added_ns = {}
        self.results = []

    def report(self, text, **result):
        elapsed = time.monotonic() - self.start
        if text:
            print(f"[{elapsed:3.0f} s] {text}", flush=True)
        self.results.append(result)
        self.options.json.write_text(json.dumps(self.results, indent=1))

    def complain(self, error):
        self.report(f"failed: {error}", error=str(error))

    def attempt(self, measure, *arguments):
        """GPU time is scarce, so whatever goes wrong costs only this measurement."""
        what = " ".join([measure.__name__, *map(str, arguments[:1])])
        if time.monotonic() >= self.deadline:
            return self.complain(f"{what}: the budget of {self.options.budget:g} s is spent")
        try:
            measure(*arguments)
        except Exception as error:
            self.complain(f"{what}: {error!r}")

    def launch(self, stack, arm, cores):
        return stack.enter_context(arms.Process(arm, self.options.workloads_file, cores, self.deadline))

    def calls(self):
        rows = call_cost.measure(pairs=3, seconds=0.02, pattern="threads:1$", timeout=15)
        self.added_ns = {row["cycle"]: row["added_ns"]["value"] for row in rows}
        self.report(None, part="calls", rows=rows)

    def steps(self):
        kinds = ["logs"] * self.options.logged + ["plain", "cutape"] * self.options.processes
        with contextlib.ExitStack() as stack:
            processes = [self.launch(stack, arm, self.cores) for arm in kinds]
            # Those that sit out a large workload would otherwise make the rest wait for their imports later.
            processes = list(arms.ask_all(processes, ["preload", ["torch", "torchvision"]], self.complain))
            for name in self.options.workloads:
                # Those that have died drop out here.
                processes = list(arms.ask_all(processes, ["unload"], self.complain))
                room = self.options.logged + 2 * self.options.large_processes if name in LARGE else None
                self.attempt(self.steps_of, name, processes[:room])

    def steps_of(self, name, processes):
        # They warm up at once on all the cores, and then take turns on a few.
        for request in (
            ["pin", self.cores],
            ["load", name],
            ["run", 3],
            ["pin", self.cores[-self.options.cores :]],
        ):
            processes = list(arms.ask_all(processes, request, self.complain))
        bursts = self.alternate(processes)
        seconds = {arm: [] for arm in ("plain", "cutape", "logs")}
        for process, times in bursts.items():
            seconds[process.arm].append(statistics.geometric_mean(times))
        self.report(
            None,
            part="bursts",
            workload=name,
            seconds=[[process.arm, times] for process, times in bursts.items()],
        )
        if not seconds["plain"]:
            raise arms.ProcessError("no plain process is left to compare with")
        plain = statistics.geometric_mean(seconds["plain"])
        for arm, target in (("cutape", STEP_TARGETS.get(name)), ("logs", None)):
            if not seconds[arm]:
                continue
            ratio = intervals.ratio(seconds[arm], seconds["plain"])
            self.report(
                f"{name} step, {arm}: {ratio.text(4)} x {plain * 1e3:.3f} ms, "
                f"{len(seconds[arm])} + {len(seconds['plain'])} processes; {ratio.verdict(target)}",
                part="steps",
                workload=name,
                arm=arm,
                plain_seconds=plain,
                ratio=ratio._asdict(),
                verdict=ratio.verdict(target),
            )
        if recorded := [process for process in bursts if process.arm == "cutape"]:
            self.cross_check(name, recorded[0], plain)

    def alternate(self, processes):
        """Returns each process's step times. Rounds are whole, so that drift falls on all alike."""
        bursts = {process: [] for process in processes}
        # Leave time to use what was measured.
        end = min(time.monotonic() + self.options.seconds, self.deadline - 5)
        rounds = 0
        while bursts and (rounds == 0 or time.monotonic() < end):
            due = [process for process in bursts if process.arm != "logs" or rounds < LOGGED_ROUNDS]
            if not due:
                break
            for process in random.sample(due, len(due)):
                try:
                    bursts[process].append(process.ask("burst", BURST_SECONDS))
                except arms.ProcessError as error:
                    self.complain(error)
                    del bursts[process]
            rounds += 1
        return bursts

    def cross_check(self, name, process, plain_seconds):
        steps = 4
        before = process.function_counts()
        process.ask("run", steps)
        calls = {function: count / steps for function, count in (process.function_counts() - before).items()}
        text = f"{name} cross-check: {sum(calls.values()):g} calls a step"
        predicted = None
        if self.added_ns:
            added = sum(count * self.added_ns[nearest_cycle(function)] for function, count in calls.items())
            predicted = 1 + added * 1e-9 / plain_seconds
            text += f" add {added / 1e3:.1f} us, or {predicted:.4f} x if the GPU hides none of it"
        self.report(text, part="cross-check", workload=name, calls=calls, predicted_ratio=predicted)

    def first_steps(self):
        names = self.options.first_step_workloads
        # Unmeasured, or the first arm would pay for the cold file and kernel caches.
        with contextlib.ExitStack() as stack:
            warming = [self.launch(stack, "plain", self.cores) for _ in names]
            for process, name in zip(warming, names):
                process.send("load", name)
            for process in warming:
                with contextlib.suppress(arms.ProcessError):
                    process.receive(patience=30)
        for name in names:
            self.attempt(self.first_step_of, name)

    def first_step_of(self, name):
        lanes = min(self.options.lanes, len(self.cores))
        width = len(self.cores) // lanes
        pairs = [{} for _ in range(self.options.pairs)]
        for first in range(0, len(pairs), lanes):
            for turn in (0, 1):
                if time.monotonic() >= self.deadline:
                    break
                with contextlib.ExitStack() as stack:
                    wave = {}
                    for lane, pair in enumerate(pairs[first : first + lanes]):
                        arm = ("plain", "cutape")[(first + lane + turn) % 2]
                        wave[self.launch(stack, arm, self.cores[lane * width : (lane + 1) * width])] = pair
                    for process, end in arms.ask_all(list(wave), ["load", name], self.complain).items():
                        wave[process][process.arm] = end - process.started
        self.report(None, part="starts", workload=name, seconds=pairs)
        whole = [(pair["cutape"], pair["plain"]) for pair in pairs if len(pair) == 2]
        ratio = intervals.paired_ratio(whole)
        plain = statistics.geometric_mean([plain for _, plain in whole])
        verdict = ratio.verdict(FIRST_STEP_TARGETS.get(name))
        self.report(
            f"{name} first step: {ratio.text(3)} x {plain:.2f} s, {len(whole)} pairs; {verdict}",
            part="first-step",
            workload=name,
            plain_seconds=plain,
            ratio=ratio._asdict(),
            verdict=verdict,
        )


def nearest_cycle(function):
    return next(cycle for pattern, cycle in NEAREST_CYCLE if re.fullmatch(pattern, function))


def parse_options():
    class Formatter(argparse.RawDescriptionHelpFormatter, argparse.ArgumentDefaultsHelpFormatter):
        pass

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=Formatter)
    add = parser.add_argument
    add("--parts", nargs="+", choices=PARTS, default=PARTS, help="what to measure")
    add("--workloads", nargs="+", default=list(STEP_TARGETS), help="for steps")
    add("--first-step-workloads", nargs="+", default=list(FIRST_STEP_TARGETS), help="for first-step")
    add("--workloads-file", default=driving.ROOT / "tests/gpu/jobs/workloads.py", help="defines WORKLOADS")
    add("--processes", type=int, default=8, help="plain, and as many under cutape")
    add("--large-processes", type=int, default=4, help="how many of them have room for resnet_train")
    add("--logged", type=int, default=1, help="processes with the vendor's logs")
    add("--cores", type=int, default=2, help="on which all bursts run")
    add("--seconds", type=float, default=9, help="of bursts for each workload")
    add("--pairs", type=int, default=4, help="for first-step")
    add("--lanes", type=int, default=4, help="pairs that run side by side")
    add("--budget", type=float, default=195, help="seconds after which the rest is skipped")
    add("--json", type=pathlib.Path, default="overhead.json", help="rewritten after every result")
    return parser.parse_args()


def main():
    options = parse_options()
    benchmark = Benchmark(options)
    for part, measure in zip(PARTS, (benchmark.calls, benchmark.steps, benchmark.first_steps)):
        if part in options.parts:
            benchmark.attempt(measure)
    # A missed target is a result. Only a measurement that could not be made is a failure.
    return 1 if any("error" in result for result in benchmark.results) else 0


if __name__ == "__main__":
    sys.exit(main())
