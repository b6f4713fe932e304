"""sweep, minimize and steering on real jobs."""

import json
import re

import pytest
from driving import cutape, cutape_json, query, run
from gpu_jobs import needs_gpu, other_cudnn, python, record_job, record_legacy_conv, wheel_cudnn, workload

pytestmark = needs_gpu

TWO_LAYERS = python("two_layers.py")


def sweep(trace, *arguments):
    answer = cutape_json("sweep", trace, *arguments, timeout=400)
    with trace.with_suffix(".txt").open("a") as tables:
        tables.write(cutape("sweep", trace, answer["trials"][0]["call"], "--stored").stdout)
    return answer


def executed(trace):
    return query(trace, "SELECT call, summary FROM calls WHERE function = 'cudnnBackendExecute'")


@pytest.mark.parametrize("algorithm", ["4", "6"])
def test_all_eight_classic_algorithms_are_listed(algorithm, tmp_path):
    trials = sweep(record_legacy_conv(tmp_path, algorithm))["trials"]
    assert sorted(int(trial["candidate"].split()[1]) for trial in trials) == list(range(8))
    assert {trial["verdict"] for trial in trials} == {"passed", "unsupported"}
    assert all(
        "workspace_bytes" in trial if trial["verdict"] == "passed" else " failed: " in trial["reason"]
        for trial in trials
    )


@pytest.mark.parametrize(
    ("job", "summaries"),
    [
        ("small_calls.py", "conv *"),
        ("two_layers.py", "conv * x[[]8,*"),
        ("variety.py", "conv * fp16 *"),
        ("variety.py", "matmul * +*"),
    ],
)
def test_no_candidate_of_a_healthy_call_is_blamed(job, summaries, tmp_path):
    trace = tmp_path / "job.db"
    record_job(trace, python(job))
    calls = query(trace, "SELECT id FROM call WHERE summary GLOB ? AND category = 'compute'", summaries)
    trials = [trial for (call,) in calls[:6] for trial in sweep(trace, call)["trials"]]
    assert sum(trial["verdict"] == "passed" for trial in trials) > len(calls[:6])
    assert [
        (trial["summary"], trial["candidate"], trial["reason"])
        for trial in trials
        if trial["verdict"] not in ("passed", "unsupported")
    ] == []


@pytest.fixture
def attention_fault(tmp_path):
    trace = tmp_path / "attention.db"
    if record_job(trace, python("failures/attention_backward_nan.py"), flags=["--watch"]).returncode == 0:
        pytest.skip("this cuDNN or GPU does not have the fault")
    return trace


def test_the_attention_fault_belongs_to_an_engine(attention_fault, tmp_path):
    rules = tmp_path / "job.rules"
    answer = sweep(attention_fault, "--libs", other_cudnn(), "--libs", wheel_cudnn(), "--write-rules", rules)
    own, other = [trial for trial in answer["trials"] if trial["job_choice"]]
    assert (own["verdict"], own["fidelity"], own["data"], own["reproduced"]) == (
        "non-finite",
        "exact",
        "recorded",
        True,
    )
    assert (other["fidelity"], other["data"]) == ("substituted", "recorded")
    assert answer["first_bad"] == (own if other["verdict"] == "passed" else other)["library_version"]
    steered = record_job(
        tmp_path / "steered.db", python("failures/attention_backward_nan.py"), flags=["--rules", rules]
    )
    assert (steered.returncode, steered.stdout.split()[0]) == (0, "0"), steered.stderr


def test_the_attention_fault_shrinks(attention_fault, tmp_path):
    answer = cutape_json("minimize", attention_fault, "-o", tmp_path / "small.db", timeout=400)
    (tmp_path / "minimized.json").write_text(json.dumps(answer))
    assert int(re.search(r"q\[1,1,\d+,\d+\] keys (\d+)", answer["summary"])[1]) <= 64
    for flags in ([], ["--cpu"]):
        assert cutape_json("replay", tmp_path / "small.db", *flags)["trials"][0]["verdict"] == "non-finite"


def test_steering_moves_one_convolution_and_nothing_else(tmp_path):
    plain = json.loads(record_job(tmp_path / "plain.db", TWO_LAYERS).stdout)
    (first, summary), second = executed(tmp_path / "plain.db")
    rules = tmp_path / "lean.rules"
    trials = sweep(tmp_path / "plain.db", first, "--write-rules", rules, "--max-workspace", "1M")["trials"]
    engine = summary.rpartition(" engine ")[2]
    other = next(
        trial
        for trial in reversed(trials)
        if trial["verdict"] == "passed" and trial["candidate"].split()[1] != engine
    )

    (tmp_path / "pin.rules").write_text(f"pin {other['candidate']} for {summary}\n")
    pinned = record_job(tmp_path / "pinned.db", TWO_LAYERS, flags=["--rules", tmp_path / "pin.rules"])
    assert executed(tmp_path / "pinned.db")[0][1].endswith(" engine " + other["candidate"].split()[1]), (
        pinned.stderr
    )
    assert executed(tmp_path / "pinned.db")[1] == second
    assert json.loads(pinned.stdout)["digests"][1] == plain["digests"][1]

    needed = trials[0]["workspace_bytes"]
    lean = [
        record_job(tmp_path / "ruled.db", TWO_LAYERS, flags=["--rules", rules]),
        record_job(tmp_path / "limited.db", TWO_LAYERS, flags=["--max-workspace", "1M"]),
        run(*TWO_LAYERS, env={"CUDNN_ERRATA_JSON_FILE": tmp_path / "lean.errata.json"}),
    ]
    peaks = [json.loads(each.stdout)["peak"] for each in lean]
    (tmp_path / "peaks.txt").write_text(
        f"{plain['peak']} {needed} {peaks}\n{rules.read_text()}{pinned.stderr}{lean[1].stderr}"
    )
    assert needed > 50e6
    assert max(peaks) < plain["peak"] - 0.9 * needed


def test_a_product_is_steered(tmp_path):
    record_job(tmp_path / "plain.db", workload("fp8_gemm"))
    sql = "SELECT summary FROM calls WHERE function = 'cublasLtMatmul'"
    ((summary,),) = query(tmp_path / "plain.db", sql)
    (tmp_path / "job.rules").write_text(f"avoid algo {summary.partition(' algo ')[2]} for {summary}")
    steered = record_job(
        tmp_path / "steered.db", workload("fp8_gemm"), flags=["--rules", tmp_path / "job.rules"]
    )
    assert steered.returncode == 0, steered.stderr
    assert query(tmp_path / "steered.db", sql) not in ([], [(summary,)])
