"""Prints the time that the shim adds to a repeated, warm call, over alternating pairs of processes.

Elapsed time shows threads that wait for each other. CPU time is the one to read on a busy machine.
"""

import argparse
import collections
import json
import pathlib
import sys
import tempfile

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parent.parent))

import driving
import intervals

PROGRAM = driving.BUILD / "tests" / "empty" / "call_cost"
TARGET_NS = {"descriptor": 60, "compute": 400}


def run_once(recorded, seconds, pattern, timeout):
    """Returns {(cycle, threads): (elapsed, CPU) ns a call}, and whether there was a GPU context."""
    flags = [f"--benchmark_min_time={seconds}", f"--benchmark_filter={pattern}"]
    with tempfile.TemporaryDirectory() as folder:
        trace, output = pathlib.Path(folder, "trace.db"), pathlib.Path(folder, "times.json")
        command = [PROGRAM, *flags, f"--benchmark_out={output}"]
        if recorded:
            result = driving.record(trace, *command, timeout=timeout)
        else:
            result = driving.run(*command, timeout=timeout)
        if result.returncode != 0 or not output.read_text():
            raise RuntimeError(f"call_cost failed: {result.stderr}")
        # A shim that saw nothing would look wonderfully cheap.
        if recorded and not driving.function_counts(trace):
            raise RuntimeError(f"nothing was recorded: {result.stderr}")
        report = json.loads(output.read_text())
    times = {
        (row["name"].partition("/threads:")[0], row["threads"]): (
            row["elapsed_ns"] / row["calls"],
            row["cpu_time"] / row["calls"],
        )
        for row in report["benchmarks"]
    }
    return times, report["context"]["gpu_context"] == "yes"


def measure(pairs, seconds, pattern=".", timeout=600):
    """Prints and returns a row for each cycle and number of threads."""
    samples = collections.defaultdict(list)
    for pair in range(pairs):
        times = {}
        for recorded in (False, True) if pair % 2 == 0 else (True, False):
            times[recorded], gpu_context = run_once(recorded, seconds, pattern, timeout)
        for key, plain in times[False].items():
            samples[key].append((plain, times[True][key]))

    driver = "with" if gpu_context else "without"
    print(f"Added ns a call, {driver} the shim's driver queries; {pairs} pairs, 95% intervals")
    print(f"{'cycle':42} threads  {'elapsed':24} {'CPU':24}")
    rows = []
    for (cycle, threads), measured in samples.items():
        elapsed, cpu = (
            intervals.mean([shim[clock] - plain[clock] for plain, shim in measured]) for clock in (0, 1)
        )
        verdict = elapsed.verdict(TARGET_NS.get(cycle.partition("/")[0]))
        print(f"{cycle:42} {threads:7}  {elapsed.text(0):24} {cpu.text(0):24} {verdict}", flush=True)
        rows.append(
            {
                "cycle": cycle,
                "threads": threads,
                "gpu_context": gpu_context,
                "added_ns": elapsed._asdict(),
                "added_cpu_ns": cpu._asdict(),
                "verdict": verdict,
            }
        )
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=5, help="pairs of processes; at least 2")
    parser.add_argument("--seconds", type=float, default=0.03, help="for each cycle in each process")
    parser.add_argument("--filter", default=".", help="a regular expression, such as 'compute.*threads:1$'")
    parser.add_argument("--json", type=pathlib.Path, help="also write the rows to this file")
    options = parser.parse_args()
    if options.pairs < 2:
        parser.error("an interval needs at least 2 pairs")
    rows = measure(options.pairs, options.seconds, options.filter)
    if options.json:
        options.json.write_text(json.dumps(rows, indent=1))


if __name__ == "__main__":
    main()
