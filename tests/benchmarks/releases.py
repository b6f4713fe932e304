"""What replay --all on two releases, bisect and bundle --investigate take, on a GPU.

Run it twice: the first run fills the cache. Prints a line of JSON for each part.

python3 tests/benchmarks/releases.py
"""

import json
import pathlib
import sys
import tempfile

from checking import HERE, RESNET, timed
from driving import record


def upgrade(folder):
    record(folder / "resnet.db", *RESNET, 0)
    result, seconds = timed(
        "replay", folder / "resnet.db", "--all", "--libs", "cudnn==9.25", "--libs", "cudnn==9.29"
    )
    return {"seconds": seconds, "gate": 90, "conclusion": result["releases"][1]["conclusion"]}


def fault(folder):
    job = HERE.parent / "gpu" / "jobs" / "failures" / "attention_backward_nan.py"
    record(folder / "fault.db", sys.executable, job, flags=["--watch"])
    found, bisecting = timed("bisect", folder / "fault.db")
    _, investigating = timed("bundle", folder / "fault.db", "--investigate", "-o", folder / "fault.tar.gz")
    return {
        "bisect": {"seconds": bisecting, "releases": len(found["trials"])},
        "investigate": {"seconds": investigating, "gate": 180},
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in (upgrade, fault):
            print(json.dumps({part.__name__: part(pathlib.Path(scratch))}), flush=True)
