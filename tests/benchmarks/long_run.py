"""Prints what a long job of repeating calls leaves behind, and how long that takes to fold and to list."""

import argparse
import pathlib
import shutil
import sys
import tempfile
import time

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parent.parent))

import driving
import intervals

PROGRAM = driving.BUILD / "tests" / "empty" / "long_run"


def checked(result):
    if result.returncode != 0:
        sys.exit(f"{' '.join(result.args)} exited with {result.returncode}: {result.stderr}")
    return result.stdout


def run_job(calls, env=None):
    """Returns the calls made and the peak memory in bytes."""
    return map(int, checked(driving.run(PROGRAM, calls, env=env, timeout=None)).split())


def seconds_of(*arguments):
    start = time.perf_counter()
    checked(driving.cutape(*arguments))
    return time.perf_counter() - start


def print_size(name, size, target):
    megabytes = size / 1e6
    print(f"{name:18} {megabytes:.1f} MB  target {target} {'met' if megabytes <= target else 'MISSED'}")


def print_time(name, samples, target):
    seconds = intervals.mean(samples)
    print(f"{name:18} {seconds.text(3)} s  {seconds.verdict(target)}")


def measure(folder, calls, repeats):
    _, plain_peak = run_job(calls)
    made, peak = run_job(calls, {"LD_PRELOAD": driving.SHIM, "CUTAPE_OUTPUT": folder / "job.db"})
    journals = folder / "job.db.journals"
    # Folding consumes the journal, so each repeat has a copy.
    traces = [folder / f"{repeat}.db" for repeat in range(repeats)]
    folding = []
    for trace in traces:
        shutil.copytree(journals, f"{trace}.journals")
        folding.append(seconds_of("fold", trace))

    counted = sum(driving.function_counts(traces[0]).values())
    print(f"{made:,} repeating calls; the trace counts {counted:,}, set-up included")
    print_size("journal", sum(path.stat().st_size for path in journals.iterdir()), 64)
    print_size("added peak memory", peak - plain_peak, 64)
    print_size("trace", traces[0].stat().st_size, 20)
    print_time("cutape fold", folding, 2)
    print_time("cutape list", [seconds_of("list", trace) for trace in traces], 0.2)
    print_time("cutape diagnose", [seconds_of("diagnose", trace) for trace in traces], 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=100_000_000)
    parser.add_argument("--repeats", type=int, default=5, help="of each verb; at least 2")
    options = parser.parse_args()
    if options.repeats < 2:
        parser.error("an interval needs at least 2 repeats")
    with tempfile.TemporaryDirectory() as folder:
        measure(pathlib.Path(folder), options.calls, options.repeats)


if __name__ == "__main__":
    main()
