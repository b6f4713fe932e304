"""Replay's verdicts, JSON keys and exit codes, with libraries that fail on demand."""

import re
import shutil
import signal

import pytest
from driving import cutape, query
from fake_job import FAKES, OLDER_PARTS, job, replay

KEYS = {
    "call",
    "function",
    "verdict",
    "status",
    "reproduced",
    "fidelity",
    "data",
    "differences",
    "outputs_match",
    "library_version",
}


def outcome(run):
    trial = run.trial()
    return run.exit_code, trial["verdict"], trial["status"], trial["reproduced"]


@pytest.fixture(scope="module")
def gemm(tmp_path_factory):
    return job(tmp_path_factory.mktemp("gemm"), "sgemm")


@pytest.fixture(scope="module")
def graph(tmp_path_factory):
    return job(tmp_path_factory.mktemp("graph"), "graph heuristic=0")


def test_a_healthy_call_passes(graph):
    call = graph.call("cudnnBackendExecute")
    run = replay(graph, call[:8])
    trial = run.trial()
    assert outcome(run) == (0, "passed", "CUDNN_STATUS_SUCCESS", False)
    assert set(trial) >= KEYS
    expected = {
        "call": call,
        "function": "cudnnBackendExecute",
        "fidelity": "exact",
        "data": "synthetic",
        "differences": [],
        "outputs_match": None,
        "library_version": "9.19.0",
        "workspace_bytes": 7 * 1024,
    }
    assert {key: trial[key] for key in expected} == expected
    assert re.search(r"\b7\b", str(trial["engine"]))
    assert trial["gpu_us"] > 0


def test_the_text_names_the_verdict_the_status_and_the_data(tmp_path):
    original = job(tmp_path, "sgemm lda=4")
    result = cutape("replay", original.trace, env={"LD_LIBRARY_PATH": FAKES})
    assert result.returncode == 1
    for word in (original.call("cublasSgemm_v2"), "failed", "CUBLAS_STATUS_INVALID_VALUE", "synthetic"):
        assert word in result.stdout


@pytest.mark.parametrize(
    ("text", "function", "status"),
    [
        ("sgemm lda=4", "cublasSgemm_v2", "CUBLAS_STATUS_INVALID_VALUE"),
        ("sgemm m=-1", "cublasSgemm_v2", "CUBLAS_STATUS_INVALID_VALUE"),
        ("lt_matmul Ald=4", "cublasLtMatmul", "CUBLAS_STATUS_INVALID_VALUE"),
        ("lt_matmul workspace_size=16", "cublasLtMatmul", "CUBLAS_STATUS_NOT_SUPPORTED"),
        ("conv_forward algo=3", "cudnnConvolutionForward", "CUDNN_STATUS_NOT_SUPPORTED"),
        ("conv_forward workspace_size=16", "cudnnConvolutionForward", "CUDNN_STATUS_BAD_PARAM"),
        ("graph workspace=null", "cudnnBackendExecute", "CUDNN_STATUS_BAD_PARAM_NULL_POINTER"),
        ("graph x_strides=1,2", "cudnnBackendFinalize", "CUDNN_STATUS_BAD_PARAM"),
    ],
)
def test_a_refused_call_is_chosen_and_reproduced(text, function, status, tmp_path):
    original = job(tmp_path, "saxpy", text)
    run = replay(original)
    assert outcome(run) == (1, "failed", status, True)
    assert [(run.trial()["call"], function)] == query(original.trace, "SELECT call, function FROM failures")
    assert run.received(function)[-1] == original.received(function)[-1]


def test_a_failure_that_does_not_recur_passes(tmp_path):
    original = job(tmp_path, "sgemm", FAKE_FAULT="cublasSgemm_v2=13")
    assert outcome(replay(original)) == (0, "passed", "CUBLAS_STATUS_SUCCESS", False)


def test_another_status_is_not_a_reproduction(tmp_path):
    original = job(tmp_path, "sgemm", FAKE_FAULT="cublasSgemm_v2=13")
    run = replay(original, FAKE_FAULT="cublasSgemm_v2=14")
    assert outcome(run) == (1, "failed", "CUBLAS_STATUS_INTERNAL_ERROR", False)


def test_a_kernel_that_faults_after_the_call_returned_does_not_pass(gemm):
    run = replay(
        gemm, "--all", FAKE_FAULT="cuCtxSynchronize=700,cuEventSynchronize=700,cuStreamSynchronize=700"
    )
    assert run.exit_code != 0
    assert run.trial()["verdict"] != "passed"
    assert "CUDA_ERROR_ILLEGAL_ADDRESS" in run.stdout


def test_a_new_crash_is_a_verdict(gemm):
    assert outcome(replay(gemm, "--all", FAKE_FAULT="cublasSgemm_v2=crash")) == (1, "crashed", None, False)


def test_the_job_s_crash_is_reproduced(tmp_path):
    fault = "cudnnBackendExecute=crash"
    original = job(tmp_path, "sgemm", "graph", exit_code=-signal.SIGSEGV, FAKE_FAULT=fault)
    run = replay(original, FAKE_FAULT=fault)
    assert outcome(run) == (1, "crashed", None, True)
    assert run.trial()["call"] == original.call("cudnnBackendExecute")


def test_device_scalars_in_host_pointer_mode_crash_again(tmp_path):
    original = job(tmp_path, "wrong_pointer_mode", exit_code=-signal.SIGSEGV)
    assert outcome(replay(original)) == (1, "crashed", None, True)


def test_a_hang_times_out(gemm):
    run = replay(gemm, "--all", "--timeout", 1, FAKE_FAULT="cublasSgemm_v2=hang")
    assert outcome(run) == (1, "timed-out", None, False)


def test_a_missing_engine_is_substituted_with_a_reason(graph):
    run = replay(graph, "--all", FAKE_UNSUPPORTED_ENGINE=7)
    trial = run.trial()
    assert (trial["verdict"], trial["fidelity"]) == ("passed", "substituted")
    assert {line.split()[1] for line in run.received("cudnnBackendExecute")} == {"engine=3"}
    assert re.search(r"engine 7\b.*NOT_SUPPORTED", " ".join(trial["differences"]))
    assert re.search(r"\b3\b", str(trial["engine"]))


def test_a_missing_algorithm_is_substituted_with_a_reason(tmp_path):
    run = replay(job(tmp_path, "lt_matmul"), "--all", FAKE_UNSUPPORTED_ALGO=21)
    trial = run.trial()
    assert (trial["verdict"], trial["fidelity"]) == ("passed", "substituted")
    assert "id:21," not in run.received("cublasLtMatmul")[-1]
    assert re.search(r"algo\w* 21\b", " ".join(trial["differences"]))


def test_without_a_gpu_it_cannot_run(gemm):
    run = replay(gemm, "--all", FAKE_NO_GPU=1)
    assert (run.exit_code, run.trial()["verdict"]) == (3, "cannot-run")
    assert "GPU" in run.stdout
    assert run.received("cublasSgemm_v2") == []


def test_without_a_gpu_a_descriptor_s_failure_replays_but_a_plan_s_does_not(tmp_path):
    descriptor = replay(job(tmp_path, "graph x_strides=1,2"), FAKE_NO_GPU=1)
    assert outcome(descriptor) == (1, "failed", "CUDNN_STATUS_BAD_PARAM", True)
    original = job(tmp_path, "graph", FAKE_UNSUPPORTED_ENGINE=7)
    [(call,)] = query(original.trace, "SELECT call FROM failures")
    plan = replay(original, call, FAKE_NO_GPU=1)
    assert (plan.exit_code, plan.trial()["verdict"], plan.trial()["reproduced"]) == (3, "cannot-run", False)


def test_with_too_little_memory_it_gives_the_numbers(tmp_path):
    original = job(tmp_path, "sgemm m=500 n=500 k=2 lda=500 ldb=2 ldc=1500")
    run = replay(original, "--all", FAKE_FREE_MEMORY=1_000_000)
    assert (run.exit_code, run.trial()["verdict"]) == (3, "cannot-run")
    units = {"": 1, "k": 10**3, "K": 10**3, "M": 10**6, "Ki": 2**10, "Mi": 2**20}
    found = re.findall(r"([\d.]+) ?([kKM]i?)?(?:B|bytes)\b", run.stdout)
    free, needed = sorted({float(number) * units[unit] for number, unit in found})[:2]
    assert free == pytest.approx(1_000_000, rel=0.1)
    assert 3 * 500 * 500 * 4 <= needed * 1.05 < 12_000_000


def test_all_replays_each_distinct_compute_call_once_and_outlives_a_crash(tmp_path):
    original = job(tmp_path, "sgemm", "saxpy", "sgemm", "conv_find", "sgemm lda=4", "graph", "lt_matmul")
    run = replay(original, "--all", FAKE_FAULT="cublasSaxpy_v2=crash")
    assert sorted((trial["function"], trial["verdict"]) for trial in run.trials()) == [
        ("cublasLtMatmul", "passed"),
        ("cublasSaxpy_v2", "crashed"),
        ("cublasSgemm_v2", "failed"),
        ("cublasSgemm_v2", "passed"),
        ("cudnnBackendExecute", "passed"),
    ]
    assert run.exit_code == 1


@pytest.mark.parametrize("search_path", ["", FAKES], ids=["alone", "over-another-release"])
def test_libs_picks_another_release_and_the_difference_is_reported(graph, search_path, tmp_path):
    older = shutil.copytree(FAKES, tmp_path / "older")
    shutil.copytree(OLDER_PARTS, older, dirs_exist_ok=True)
    run = replay(graph, "--all", "--libs", older, LD_LIBRARY_PATH=search_path)
    trial = run.trial()
    assert (run.exit_code, trial["verdict"], trial["library_version"]) == (0, "passed", "9.14.0")
    assert any("9.14.0" in difference and "9.19.0" in difference for difference in trial["differences"])


def test_libs_without_the_library_does_not_fall_back_on_another(graph, tmp_path):
    run = replay(graph, "--all", "--libs", tmp_path)
    assert run.exit_code in (2, 3)
    assert str(tmp_path) in run.stdout + run.stderr
    assert run.received("cudnnBackendExecute") == []


def test_an_unknown_call_is_bad_input(gemm):
    run = replay(gemm, "ffffffffffff")
    assert (run.exit_code, run.log) == (2, [])
    assert ["ffffffffffff" in line for line in run.stderr.splitlines()] == [True]
