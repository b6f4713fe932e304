"""The process that overhead.py measures: `stepper.py WORKLOADS.py` steps a workload when it is told to.

Each line of input is a JSON list, a method's name and its arguments. Each gets one line of JSON in reply.
"""

import contextlib
import gc
import importlib
import json
import os
import runpy
import sys
import time
import traceback


class Stepper:
    def __init__(self, workloads):
        self.workloads = workloads
        self.step = self.synchronize = None

    def preload(self, modules):
        for module in modules:
            with contextlib.suppress(ImportError):
                importlib.import_module(module)

    def unload(self):
        self.step = self.synchronize = None
        gc.unfreeze()
        gc.collect()
        if "torch" in sys.modules:
            sys.modules["torch"].cuda.empty_cache()

    def load(self, name):
        """Returns when the first step ended, by a clock that all processes share."""
        self.step, self.synchronize, _ = self.workloads[name]()
        self.run(1)
        end = time.monotonic()
        # A full collection of what the imports made takes as long as several bursts, in either arm.
        gc.freeze()
        return end

    def run(self, steps):
        for _ in range(steps):
            self.step()
            self.synchronize()

    def burst(self, seconds):
        """Returns the mean time of a step. A median would hide what the shim does only now and then."""
        # Another process has just had the caches and the GPU.
        self.run(1)
        steps, elapsed, start = 0, 0, time.perf_counter()
        while elapsed < seconds:
            self.run(1)
            steps += 1
            elapsed = time.perf_counter() - start
        return elapsed / steps

    def pin(self, cores):
        for thread in os.listdir("/proc/self/task"):
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread), cores)


def main():
    # The libraries may print.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    stepper = Stepper(runpy.run_path(sys.argv[1])["WORKLOADS"])
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        try:
            reply = {"value": getattr(stepper, method)(*arguments)}
        except Exception:
            reply = {"error": traceback.format_exc(limit=-1)}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
