"""Runs healthy cases from corpora/, and prints a line of JSON for each.

A case that crashes, hangs or kills the CUDA context ends its process, and a new one takes the rest.
"""

import argparse
import fnmatch
import importlib
import json
import multiprocessing
import signal
import sys
import time
import traceback

from corpora import cases

SECONDS_FOR_A_CASE = 240


def selected(names, part, parts):
    for group in dict.fromkeys(name.partition("/")[0] for name in names):
        importlib.import_module("corpora." + group)
    patterns = [name if "/" in name else name + "/*" for name in names]
    found = [name for name in cases.CASES if any(fnmatch.fnmatchcase(name, each) for each in patterns)]
    if not found:
        sys.exit("no case has such a name")
    return found[part::parts]


def report(name, started_ns, outcome, reason="", **more):
    line = {"case": name, "outcome": outcome, "reason": reason, **more}
    print(json.dumps({**line, "started_ns": started_ns, "ended_ns": time.time_ns()}), flush=True)


def attempt(name):
    """The outcome and its reason."""
    try:
        cases.CASES[name]()
    except cases.OutcomeError as error:
        return error.outcome, str(error)
    except Exception:
        return "raised", traceback.format_exc(limit=-3)[-1500:]
    return "ran", ""


def work(arguments, done, current, started_ns):
    import torch

    torch.set_num_threads(1)
    for name in selected(arguments.names, *arguments.part)[done.value :]:
        current.value, started_ns.value = name.encode(), time.time_ns()
        signal.alarm(SECONDS_FOR_A_CASE)
        torch.manual_seed(0)
        cases.ERRORS.clear()
        outcome, reason = attempt(name)
        torch.cuda.synchronize()  # This raises if the case killed the context.
        signal.alarm(0)
        report(name, started_ns.value, outcome, reason, errors=cases.ERRORS)
        done.value, current.value = done.value + 1, b""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", help="GROUP, which is a file of corpora/, or GROUP/PATTERN")
    parser.add_argument("--part", nargs=2, type=int, default=(0, 1), metavar=("PART", "PARTS"))
    arguments = parser.parse_args()
    forking = multiprocessing.get_context("fork")
    done, current, started_ns = forking.RawValue("i"), forking.RawArray("c", 256), forking.RawValue("q")
    while True:
        worker = forking.Process(target=work, args=(arguments, done, current, started_ns))
        worker.start()
        worker.join()
        if not current.value:
            return worker.exitcode
        report(current.value.decode(), started_ns.value, "died", f"exit code {worker.exitcode}")
        done.value, current.value = done.value + 1, b""


if __name__ == "__main__":
    sys.exit(main())
