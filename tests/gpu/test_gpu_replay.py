"""Replay of failures, of other releases, and of every BLAS function."""

import shutil

import pytest
from driving import CUTAPE, cutape, query, run
from gpu_jobs import (
    CUDA_HOME,
    compute_calls,
    needs_gpu,
    only_trial,
    other_cudnn,
    python,
    record_job,
    record_legacy_conv,
    replay_all,
    shortcomings,
    workload,
)

pytestmark = needs_gpu


def test_unsupported_algorithm_is_reproduced(tmp_path):
    trial = only_trial(record_legacy_conv(tmp_path, "6"))
    assert (trial["verdict"], trial["status"], trial["reproduced"]) == (
        "failed",
        "CUDNN_STATUS_NOT_SUPPORTED",
        True,
    )


def test_classic_convolution_on_another_release(tmp_path):
    trace = record_legacy_conv(tmp_path, "4")
    same, other = only_trial(trace), only_trial(trace, "--libs", other_cudnn())
    assert (same["verdict"], same["differences"]) == ("passed", [])
    assert (other["verdict"], other["fidelity"]) == ("passed", "exact")
    assert other["differences"] == [
        f"cuDNN: {same['library_version']} in the job, {other['library_version']} here"
    ]


def test_graph_on_another_release_is_substituted(tmp_path):
    trace = tmp_path / "attention.db"
    record_job(trace, workload("attention_train"))
    trials = replay_all(trace, "--libs", other_cudnn())
    assert [(trial["verdict"], trial["fidelity"]) for trial in trials] == [("passed", "substituted")] * 2


def test_bad_leading_dimension_is_reproduced(tmp_path):
    trace = tmp_path / "bad_leading_dimension.db"
    record_job(trace, python("failures/bad_leading_dimension.py"))
    trial = only_trial(trace)
    assert (trial["status"], trial["reproduced"]) == ("CUBLAS_STATUS_INVALID_VALUE", True)


def test_crash_leaves_its_call_and_crashes_again(tmp_path):
    trace = tmp_path / "wrong_pointer_mode.db"
    assert record_job(trace, python("failures/wrong_pointer_mode.py")).returncode == -11
    assert query(trace, "SELECT function FROM failures WHERE status IS NULL") == [("cublasSgemm_v2",)]
    trial = only_trial(trace)
    assert (trial["verdict"], trial["reproduced"]) == ("crashed", True)


def test_queries_replay(tmp_path):
    trace = tmp_path / "queries.db"
    record_job(trace, python("direct_calls.py"))
    queries = query(trace, "SELECT call FROM calls WHERE function GLOB 'cudnn[FG]*Convolution*'")
    assert len(queries) == 12
    assert shortcomings([only_trial(trace, call) for (call,) in queries]) == []


@pytest.mark.parametrize("scalars", [[], ["--device-scalars"]], ids=["host", "device"])
def test_every_blas_function_replays_within_its_buffers(scalars, tmp_path):
    trace = tmp_path / "every_blas.db"
    recorded = record_job(
        trace, python("every_blas.py", CUDA_HOME / "include", "/usr/include/x86_64-linux-gnu", *scalars)
    )
    assert recorded.returncode == 0, recorded.stderr
    assert int(recorded.stdout.split()[-1]) > 700
    refused = {call for (call,) in query(trace, "SELECT call FROM failures")}
    trials = replay_all(trace)
    assert all(trial["reproduced"] for trial in trials if trial["call"] in refused)
    assert [trial for trial in shortcomings(trials) if trial[0] not in refused] == []
    record_job(tmp_path / "replayed.db", [CUTAPE, "replay", trace, "--all"])
    assert compute_calls(trace) <= compute_calls(tmp_path / "replayed.db")
    if not scalars:
        assert_within_buffers(trace)


@pytest.mark.parametrize("job", ["direct_calls.py", "variety.py"])
def test_replay_stays_within_its_buffers(job, tmp_path):
    trace = tmp_path / "job.db"
    record_job(trace, python(job))
    assert_within_buffers(trace)


def assert_within_buffers(trace):
    if not shutil.which("compute-sanitizer"):
        pytest.skip("there is no compute-sanitizer")
    checked = run(
        "compute-sanitizer",
        "--report-api-errors=no",
        "--print-limit=3",
        CUTAPE,
        "replay",
        trace,
        "--all",
        timeout=400,
    )
    assert "ERROR SUMMARY: 0 errors" in checked.stdout, checked.stdout[-4000:]


def test_a_hidden_gpu_is_no_gpu(tmp_path):
    trace = record_legacy_conv(tmp_path, "4")
    hidden = cutape("replay", trace, env={"CUDA_VISIBLE_DEVICES": ""})
    assert hidden.returncode == 3
    assert "CUDA_ERROR_NO_DEVICE" in hidden.stderr
