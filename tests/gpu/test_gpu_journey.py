"""The README's commands, as they stand there, on the attention fault."""

import os
import re
import shutil
import sys

import pytest
from driving import BUILD, ROOT, run
from gpu_jobs import JOBS, needs_gpu

pytestmark = needs_gpu


def test_the_readme_takes_the_attention_fault_to_a_bundle(tmp_path):
    shutil.copy(JOBS / "failures" / "attention_backward_nan.py", tmp_path / "train.py")
    block = next(
        each
        for each in re.findall("(?ms)^```sh\n(.*?)^```", (ROOT / "README.md").read_text())
        if "--watch" in each
    )
    path = f"{BUILD / 'bin'}:{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
    results = {}
    # test_gpu_releases.py has the commands that download releases.
    for line in re.findall("(?m)^cutape (?!bisect|.*==).*", block):
        result = results[line.split()[1]] = run(
            "sh", "-c", line, cwd=tmp_path, env={"PATH": path}, timeout=400
        )
        with (tmp_path / "journey.txt").open("a") as transcript:
            transcript.write(f"$ {line}\n{result.stdout}{result.stderr}\n")
        if line.split()[1] == "record" and result.returncode == 0:
            pytest.skip("this cuDNN or GPU does not have the fault")
    assert "the fingerprints of 2 calls were compared" in results.pop("diff").stdout
    assert "[non-finite]" in results.pop("diagnose").stdout
    assert {verb: result.returncode for verb, result in results.items()} == {
        "record": 1,
        "replay": 1,
        "sweep": 1,
        "minimize": 0,
        "bundle": 0,
    }
    assert "non-finite on the job's data" in results["bundle"].stdout
