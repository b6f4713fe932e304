"""What `import` and `report` cost on large inputs. It needs no GPU.

python3 tests/benchmarks/sharing.py
"""

import gzip
import json
import os
import pathlib
import re
import subprocess
import sys
import tempfile
import time

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parent.parent))

from driving import CUTAPE, ROOT
from scenarios.round_trip.fake_job import job
from scenarios.sharing.test_report import drawn

MEGABYTES = 1000


def measured(*command):
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - start, usage.ru_maxrss // 1000


def importing(name, folder):
    """A sample log over and over, with other addresses each time. The baseline only reads it."""
    text = gzip.decompress((ROOT / "tests" / "logs" / f"{name}.log.gz").read_bytes())
    path = folder / "big.log"
    with path.open("wb") as file:
        while file.tell() < MEGABYTES * 1e6:
            file.write(re.sub(b"(?i)(?<=0x7f)[0-9a-f]{4}", b"%04x" % (file.tell() % 65521), text))
    baseline, _ = measured("wc", "-l", path)
    seconds, peak = measured(CUTAPE, "import", path, "-o", folder / f"{name}.db")
    return {
        "log": name,
        "mb_per_s": round(MEGABYTES / seconds),
        "peak_mb": peak,
        "times_wc": round(seconds / baseline, 1),
    }


def reporting(folder):
    trace = job(folder, *[f"saxpy n=0 incx={number}" for number in range(1, 10_001)]).trace
    seconds, _ = measured(CUTAPE, "report", trace, "-o", trace.with_suffix(".html"))
    drawn_ms = int(re.search('data-drawn-after-ms="(\\d+)', drawn(trace))[1])
    return {
        "calls": 10_000,
        "seconds": round(seconds, 2),
        "bytes": trace.with_suffix(".html").stat().st_size,
        "drawn_ms": drawn_ms,
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for each in ("cudnn-9.19", "cudnn-9.19-attention", "cublas-13.1", "cublaslt-13.1"):
            print(json.dumps(importing(each, pathlib.Path(scratch))), flush=True)
        print(json.dumps(reporting(pathlib.Path(scratch))))
