"""The first finding is the truth for each failing job, and healthy jobs get no complaint."""

import os
import sys

import pytest
from driving import cutape_json, query
from gpu_jobs import JOBS, needs_gpu, other_cudnn, python, record_job, workload
from traces.truths import TRUTHS, assert_tells_the_truth, complaints

pytestmark = needs_gpu


def record_failure(name, trace):
    if name == "mixed_cudnn":
        return record_job(
            trace, workload("resnet_infer"), {"LD_PRELOAD": other_cudnn() / "libcudnn_graph.so.9"}
        )
    arguments = []
    if name == "mixed_cublas":
        if "CUTAPE_NEWER_CUBLAS" not in os.environ:
            pytest.skip("set CUTAPE_NEWER_CUBLAS to a libcublas.so.13 newer than PyTorch's")
        arguments = [os.environ["CUTAPE_NEWER_CUBLAS"]]
    job = python(f"failures/{name.removesuffix('_blamed')}.py", *arguments)
    flags = ["--blame"] if name.endswith("_blamed") else ["--watch"] if name.endswith("_nan") else []
    return record_job(trace, job, flags=flags)


@pytest.mark.parametrize("name", TRUTHS)
def test_first_finding(name, tmp_path):
    trace = tmp_path / f"{name}.db"
    recorded = record_failure(name, trace)
    (tmp_path / "stderr.txt").write_text(recorded.stderr)
    assert_tells_the_truth(name, trace, JOBS / "failures")
    assert recorded.returncode == 0 or f"[{TRUTHS[name][0]}]" in recorded.stderr
    if name == "assert_then_gemm":
        (trial,) = cutape_json("replay", trace)["trials"]
        assert trial["verdict"] == "passed"
        assert trial["explanation"].startswith("[dead-context]")


@pytest.mark.parametrize(
    "name",
    [
        "resnet_train",
        "resnet_infer",
        "gpt2_infer",
        "attention_train",
        "lstm_train",
        "fp8_gemm",
        "tiny_gemm",
        "graph_capture",
    ],
)
def test_expandable_segments_raise_no_alarm(name, tmp_path):
    trace = tmp_path / "expandable.db"
    recorded = record_job(trace, workload(name), {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"})
    assert recorded.returncode == 0, recorded.stderr
    assert complaints(trace) == []


def test_blame_survives_stream_capture(tmp_path):
    trace = tmp_path / "captured.db"
    recorded = record_job(trace, workload("graph_capture"), flags=["--blame"])
    assert recorded.returncode == 0, recorded.stderr
    assert query(trace, "SELECT * FROM gap") == []
    assert complaints(trace) == []


def test_an_operand_past_its_allocation(tmp_path):
    trace = tmp_path / "short_buffer.db"
    record_job(trace, python("failures/short_buffer.py"))
    first = complaints(trace)[0]
    assert (first["rule"], first["message"]) == (
        "buffer-overrun",
        "A spans 8388608 bytes, and only 4194304 are left in its allocation.",
    )


@pytest.mark.alone
@pytest.mark.parametrize(("case", "rule"), [("handle", "out-of-memory"), ("workspace", "workspace-starved")])
def test_a_full_gpu(case, rule, tmp_path):
    trace = tmp_path / f"full_gpu_{case}.db"
    recorded = record_job(trace, python("failures/full_gpu.py", case))
    assert [finding["rule"] for finding in complaints(trace)][:1] == [rule], recorded.stderr


def test_no_engine_for_the_type(tmp_path):
    trace = tmp_path / "no_engine.db"
    recorded = record_job(trace, python("failures/no_engine.py"))
    assert [finding["rule"] for finding in complaints(trace)][:1] == ["no-engine"], recorded.stderr


def test_blame_leaves_a_job_with_its_own_profiler_running(tmp_path):
    script = "import torch\nwith torch.profiler.profile(): print(torch.ones(4, device='cuda').sum().item())"
    recorded = record_job(tmp_path / "profiled.db", [sys.executable, "-c", script], flags=["--blame"])
    (tmp_path / "stderr.txt").write_text(recorded.stderr)
    assert (recorded.returncode, recorded.stdout) == (0, "4.0\n"), recorded.stderr
