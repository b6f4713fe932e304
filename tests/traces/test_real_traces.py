"""The verbs and the views, on traces from a GPU.

Autotuning picks other engines from one recording to the next, so no test names the engine of a workload.
"""

import contextlib
import json
import re
import sqlite3

import pytest
from driving import cutape, cutape_json, function_counts, query
from traces.fixtures import FIRST_RULES, HEALTHY, NAMES, NO_GPU, WITH_TENSORS, fixture
from traces.truths import TRUTHS

SUMMARIES = {
    "resnet_train": [
        "conv fwd bf16 x[128,64,56,56] NHWC w[64,64,3,3] pad 1 engine #",
        "conv dgrad bf16 x[128,128,56,56] NHWC w[128,128,3,3] pad 1 stride 2 engine #",
        "conv wgrad bf16 x[128,3,224,224] NHWC w[64,3,7,7] pad 3 stride 2 engine #",
    ],
    "resnet_infer": [
        "conv fwd fp32 x[1,3,224,224] NCHW w[64,3,7,7] pad 3 stride 2 engine #",
        "matmul fp32 TN m 1000 n 1 k 2048 +bias algo #",
    ],
    "gpt2_infer": [
        "matmul fp16 NN m 2304 n 16 k 768 +bias algo #",
        "attention fwd fp16 q[1,12,16,64] keys 16 14 ops engine #",
        "gemm fp16 TN m 50257 n 16 k 768",
    ],
    "attention_train": [
        "attention fwd bf16 q[4,16,1024,64] keys 1024 14 ops engine #",
        "attention bwd bf16 q[4,16,1024,64] keys 1024 22 ops engine #",
    ],
    "fp8_gemm": ["matmul e4m3->bf16 TN m 512 n 1024 k 2048 scaled algo #"],
    "lstm_train": ["fwdMode=FWD_MODE_TRAINING x=fp32[32,16,128] y=fp32[32,16,256]"],
    "legacy_conv_4": ["conv fwd fp32 x[256,512,32,32] NCHW w[512,512,5,5] pad 2 algo 4 FFT"],
}

# The function, its status, and some of its arguments.
FAILURES = {
    "legacy_conv_6": (
        "cudnnGetConvolutionForwardWorkspaceSize",
        "CUDNN_STATUS_NOT_SUPPORTED",
        {"algo": "CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD", "wDesc.cudnnSetFilter4dDescriptor.h": "5"},
    ),
    "bad_leading_dimension": (
        "cublasSgemm_v2",
        "CUBLAS_STATUS_INVALID_VALUE",
        {"transa": "CUBLAS_OP_N", "m": "192", "lda": "64", "alpha": "1"},
    ),
    "wrong_pointer_mode": ("cublasSgemm_v2", None, {"alpha": "unreadable", "beta": "unreadable"}),
}

DESCRIBED = [*SUMMARIES, *FAILURES]

VIEWS = {
    "calls": ["call", "function", "summary", "status", "count"],
    "failures": ["call", "function", "summary", "status", "count", "message", "routine"],
    "arguments": ["call", "path", "value"],
    "libraries": ["pid", "name", "version", "path"],
    "function_counts": ["function", "count"],
}


def arguments(trace, call):
    return dict(query(trace, "SELECT path, value FROM arguments WHERE call = ?", call))


def only_call(trace, function):
    ((call,),) = query(trace, "SELECT call FROM calls WHERE function = ?", function)
    return call


def test_every_fixture_has_expectations():
    assert sorted({*DESCRIBED, *HEALTHY, *TRUTHS, *FIRST_RULES, *WITH_TENSORS}) == NAMES


@pytest.mark.parametrize("name", SUMMARIES)
def test_list_describes_the_work(name, tmp_path):
    result = cutape("list", fixture(name, tmp_path))
    assert result.returncode == 0
    assert result.stdout.split()[:5] == ["CALL", "COUNT", "STATUS", "FUNCTION", "SUMMARY"]
    for summary in SUMMARIES[name]:
        line = r"^[0-9a-f]{12} +\d+  success  \w+ +" + re.escape(summary).replace(r"\#", r"\d+")
        assert re.search(line, result.stdout, re.MULTILINE), summary


def test_a_long_list_hides_set_up_and_says_how_much(tmp_path):
    trace = fixture("resnet_train", tmp_path)
    short, whole = cutape("list", trace), cutape("list", trace, "--all")
    functions = {line.split()[3] for line in short.stdout.splitlines()[1:]}
    assert functions == {"cudnnBackendExecute", "cublasGemmEx", "cublasLtMatmul"}
    assert "(nested)" in whole.stdout
    assert "(nested)" not in short.stdout
    hidden = len(whole.stdout.splitlines()) - len(short.stdout.splitlines())
    assert f"cutape: {hidden} more" in short.stderr


def test_list_filters_by_function(tmp_path):
    calls = cutape_json("list", fixture("lstm_train", tmp_path), "--function", "cudnnRNNBackward*")["calls"]
    assert [call["function"] for call in calls] == ["cudnnRNNBackwardData_v8", "cudnnRNNBackwardWeights_v8"]


@pytest.mark.parametrize("name", NAMES)
def test_list_agrees_with_the_views(name, tmp_path):
    trace = fixture(name, tmp_path)
    for view, flags in [("calls", []), ("failures", ["--failed"])]:
        listed = cutape_json("list", trace, *flags)["calls"]
        rows = [tuple(call[column] for column in VIEWS[view]) for call in listed]
        assert rows == query(trace, f"SELECT * FROM {view}")


@pytest.mark.parametrize("name", SUMMARIES)
def test_a_healthy_job_has_no_real_failure(name, tmp_path):
    trace = fixture(name, tmp_path)
    assert query(trace, "SELECT * FROM failures WHERE NOT routine") == []
    shown = cutape_json("show", trace)
    assert (shown["chosen_because"], shown["category"]) == (
        "nothing failed, so the last compute call",
        "compute",
    )
    assert not shown["nested"]


@pytest.mark.parametrize("name", FAILURES)
def test_show_picks_the_failure(name, tmp_path):
    trace = fixture(name, tmp_path)
    function, status, expected = FAILURES[name]
    ((call, *failure),) = query(trace, "SELECT call, function, status, count, routine FROM failures")
    assert failure == [function, status, 1, 0]
    assert expected.items() <= arguments(trace, call).items()

    shown = cutape_json("show", trace)
    assert (shown["call"], shown["status"]) == (call, status)
    assert shown["event"]["library"].startswith("/home/user/venv/")
    assert shown["stack"][-1]["function"] == "_start"
    text = cutape("show", trace).stdout
    assert text.startswith(f"call {call}  {function}")
    assert (status or "never returned") in text
    for path, value in expected.items():
        assert f" {path.rpartition('.')[2]}: {value}\n" in text


def test_a_crash_shows_its_signal_and_where_the_scalars_lay(tmp_path):
    trace = fixture("wrong_pointer_mode", tmp_path)
    assert "ended by SIGSEGV" in cutape("show", trace).stdout
    assert cutape_json("show", trace)["pointers"]["alpha"]["space"] == "device"


def test_show_takes_a_prefix_in_either_case(tmp_path):
    trace = fixture("gpt2_infer", tmp_path)
    call = only_call(trace, "cublasGemmEx")
    shown = cutape_json("show", trace, call[:8].upper())
    assert (shown["call"], shown["arguments"]["m"], shown["chosen_because"]) == (call, "50257", None)


def test_show_names_the_outer_call_of_a_nested_one(tmp_path):
    trace = fixture("lstm_train", tmp_path)
    inner = cutape_json("list", trace, "--function", "cublasLtMatmul")["calls"][0]
    assert inner["nested"]
    assert cutape_json("show", trace, inner["call"])["event"]["outer"] == only_call(trace, "cudnnRNNForward")
    assert "cublasLtMatmul" not in function_counts(trace)


def test_show_describes_the_process(tmp_path):
    text = cutape("show", fixture("legacy_conv_6", tmp_path), "--process").stdout
    assert re.match(r"process \d+ exited with 1\n", text)
    assert "legacy_conv 6\n" in text
    assert re.search(r"GPU 0 +NVIDIA H\d+.*, sm_90, 132 SMs", text)
    assert re.search(r"libcudnn_graph\.so\.9 +9\.\d+\.\d+ +library +[0-9a-f]{12} ", text)


@pytest.mark.parametrize("view", VIEWS)
def test_a_view_has_its_columns(view, tmp_path):
    fresh = tmp_path / "fresh.db"
    assert cutape("merge", fixture("legacy_conv_6", tmp_path), "-o", fresh).returncode == 0
    with contextlib.closing(sqlite3.connect(fresh)) as db:
        rows = db.execute(f"SELECT * FROM {view}")
        assert [column[0] for column in rows.description] == VIEWS[view]
        assert rows.fetchall()


def test_arguments_reach_the_leaves_of_a_matmul(tmp_path):
    trace = fixture("fp8_gemm", tmp_path)
    found = arguments(trace, only_call(trace, "cublasLtMatmul"))
    assert found["Adesc.CUBLASLT_MATRIX_LAYOUT_TYPE"] == "CUDA_R_8F_E4M3"
    assert found["computeDesc.CUBLASLT_MATMUL_DESC_A_SCALE_POINTER"] == "device pointer, aligned to 256"
    assert (found["alpha"], found["beta"]) == ("1", "0")
    assert found["algo.CUBLASLT_ALGO_CONFIG_ID"].isdigit()
    # PyTorch passes A again for the C that it does not have.
    assert found["aliases.C"] == "A"


def test_arguments_reach_the_leaves_of_a_plan(tmp_path):
    trace = fixture("gpt2_infer", tmp_path)
    found = arguments(trace, only_call(trace, "cudnnBackendExecute"))
    assert None not in found.values()
    assert {value for path, value in found.items() if path.startswith("by_value.")} == {"0.125", "-inf"}
    query_shape = "_OPS[0].CUDNN_ATTR_OPERATION_MATMUL_ADESC.CUDNN_ATTR_TENSOR_DIMENSIONS"
    assert [value for path, value in found.items() if path.endswith(query_shape)] == ["[1,12,16,64]"]


def test_libraries_have_versions_and_paths(tmp_path):
    rows = query(fixture("gpt2_infer", tmp_path), "SELECT name, version, path FROM libraries")
    found = {name: (version, path) for name, version, path in rows}
    for name, major in [("libcudnn.so.9", 9), ("libcudnn_graph.so.9", 9), ("libcublasLt.so.13", 13)]:
        version, path = found[name]
        assert re.fullmatch(rf"{major}\.\d+\.\d+", version)
        assert re.fullmatch(f"/home/user/venv/.*/{name}", path)
    assert "libcuda.so.1" in found


def test_counts_follow_the_model(tmp_path):
    counts = function_counts(fixture("gpt2_infer", tmp_path))
    # A step has one output projection, and twelve layers of one attention and four products.
    steps = counts["cublasGemmEx"]
    assert (counts["cudnnBackendExecute"], counts["cublasLtMatmul"]) == (12 * steps, 48 * steps)


@pytest.mark.parametrize("name", [name for name in DESCRIBED if name != "legacy_conv_6"])
def test_no_compute_call_runs_without_a_gpu(name, tmp_path):
    trace = fixture(name, tmp_path)
    result = cutape("replay", trace, "--all", "--json", env=NO_GPU)
    trials = json.loads(result.stdout)["trials"]
    assert result.returncode == 3
    compute = query(trace, "SELECT id FROM call WHERE category = 'compute' ORDER BY id")
    assert sorted((trial["call"],) for trial in trials) == compute
    for trial in trials:
        assert (trial["verdict"], trial["status"], trial["reproduced"]) == ("cannot-run", None, False)
        assert "needs a GPU" in trial["reason"]
        assert any(
            re.fullmatch("GPU: NVIDIA .* in the job, none here", line) for line in trial["differences"]
        )


def test_a_trial_has_the_keys_that_scripts_read(tmp_path):
    (trial,) = cutape_json("replay", fixture("legacy_conv_6", tmp_path), env=NO_GPU)["trials"]
    assert {"call", "function", "verdict", "status", "reproduced", "fidelity", "differences"} <= trial.keys()
    assert (trial["data"], trial["outputs_match"]) == ("synthetic", None)
    assert trial["recorded_status"] == "CUDNN_STATUS_NOT_SUPPORTED"
    assert re.fullmatch(r"9\.\d+\.\d+", trial["library_version"])
    assert "gpu_us" not in trial


def test_a_descriptor_from_a_gpu_job_replays_here(tmp_path):
    trace = fixture("legacy_conv_6", tmp_path)
    result = cutape("replay", trace, only_call(trace, "cudnnSetConvolution2dDescriptor"), env=NO_GPU)
    assert result.returncode == 0
    assert re.search(r"verdict +passed\n", result.stdout)


def test_reading_leaves_the_file_and_its_folder_alone(tmp_path):
    trace = fixture("bad_leading_dimension", tmp_path)
    before = trace.read_bytes()
    assert [cutape(verb, trace, env=NO_GPU).returncode for verb in ["list", "show", "replay"]] == [0, 0, 3]
    assert (list(tmp_path.iterdir()), trace.read_bytes()) == ([trace], before)


def test_merge_adds_up_every_view(tmp_path):
    traces, merged = [fixture(name, tmp_path) for name in DESCRIBED], tmp_path / "all.db"
    report = cutape_json("merge", *traces, "-o", merged)
    assert (report["processes"], report["failures"]) == (len(DESCRIBED), len(FAILURES))
    for sql in ["SELECT call, status, count FROM calls", "SELECT function, count FROM function_counts"]:
        totals = {}
        for *key, count in (row for trace in traces for row in query(trace, sql)):
            totals[tuple(key)] = totals.get(tuple(key), 0) + count
        assert {tuple(key): count for *key, count in query(merged, sql)} == totals
    libraries = [row for trace in traces for row in query(trace, "SELECT * FROM libraries")]
    assert set(query(merged, "SELECT * FROM libraries")) == set(libraries)
    for name in FAILURES:
        alone = cutape_json("show", tmp_path / f"{name}.db")
        assert cutape_json("show", merged, alone["call"]) == {**alone, "chosen_because": None}


def test_merging_a_trace_again_counts_it_once(tmp_path):
    first, second = fixture("legacy_conv_4", tmp_path), fixture("legacy_conv_6", tmp_path)
    for _ in range(2):
        assert cutape_json("merge", first, second, second, "-o", first)["processes"] == 2
        assert function_counts(first)["cudnnCreate"] == 2
