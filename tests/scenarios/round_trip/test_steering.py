"""--rules and --max-workspace, against a job that takes the first candidate that works."""

import pytest
from driving import cutape_json, query
from fake_job import job

GRAPH = "graph heuristic=0 falls_back=1"
OTHER_GRAPH = f"{GRAPH} dilation=2,2"
LT = "lt_matmul algo=heuristic max_workspace=4096"
PROBLEM = "conv fwd fp32 x[2,4,8,8] strided w[6,4,3,3] pad 1 +mul"


def steered(tmp_path, rules, *requests, **options):
    path = tmp_path / "job.rules"
    path.write_bytes(rules if isinstance(rules, bytes) else rules.encode())
    return job(tmp_path, *requests, flags=["--rules", path], **options)


def choices(recorded):
    sql = "SELECT summary FROM calls WHERE function IN ('cudnnBackendExecute', 'cublasLtMatmul')"
    return [
        summary[max(summary.find("engine"), summary.find("algo")) :].removesuffix(" tile 64x64")
        for (summary,) in query(recorded.trace, sql)
    ]


def found(recorded):
    call = recorded.call("cudnnFindConvolutionForwardAlgorithmEx")
    return [
        result["algo"].removeprefix("CUDNN_CONVOLUTION_FWD_ALGO_")
        for result in cutape_json("show", recorded.trace, call)["outputs"]["perfResults"]
    ]


@pytest.mark.parametrize(
    ("rules", "ran"),
    [
        (f"avoid engine 7 for {PROBLEM}", ["engine 3", "engine 7"]),
        (f"avoid engine 7 STAGES=4 for {PROBLEM} engine 7 on 9.19", ["engine 3", "engine 7"]),
        (f"avoid engine 7 STAGES=3 for {PROBLEM}", ["engine 7", "engine 7"]),
        ("avoid engine 7 for conv *\navoid engine 3 for *dilation 2*", ["engine 3", "engine 0"]),
        (f"pin engine 3 for {PROBLEM}", ["engine 3", "engine 7"]),
        (f"pin engine 5 for {PROBLEM}", ["engine 5", "engine 7"]),
    ],
)
def test_a_rule_changes_its_own_problem_alone(rules, ran, tmp_path):
    recorded = steered(tmp_path, rules, GRAPH, OTHER_GRAPH)
    assert choices(recorded) == ran
    assert [status for status, _, _ in recorded.answers()] == [0, 0]
    assert [
        (each["rule"], each["severity"]) for each in cutape_json("diagnose", recorded.trace)["findings"]
    ] == [("steered", "note")]


def test_a_pin_takes_the_heuristic_s_knobs_and_shuts_the_others_out(tmp_path):
    recorded = steered(tmp_path, "pin engine 3 for conv *", GRAPH, "graph engine=0")
    assert "pinned engine 3 TILE_SIZE=1" in recorded.stderr
    assert [status for status, _, _ in recorded.answers()] == [0, 3000]


@pytest.mark.parametrize("engine", [5, 99])
def test_a_pin_that_cannot_hold_leaves_the_job_as_it_was(engine, tmp_path):
    recorded = steered(tmp_path, f"pin engine {engine} for conv *", GRAPH, FAKE_UNSUPPORTED_ENGINE=5)
    assert choices(recorded) == ["engine 7"]
    assert "declines" in recorded.stderr or "refuses that engine" in recorded.stderr


def test_lists_are_filtered(tmp_path):
    assert choices(steered(tmp_path, "avoid algo 21 tile 64x64 for matmul *", LT)) == ["algo 6"]
    assert choices(steered(tmp_path, "pin algo 6 for matmul fp16 NN m 8 *", LT)) == ["algo 6"]
    assert found(steered(tmp_path, "avoid algo 1 for conv fwd *", "conv_find_ex requested=1")) == [
        "IMPLICIT_GEMM"
    ]
    assert found(steered(tmp_path, "pin algo implicit_gemm for conv *", "conv_find_ex")) == ["IMPLICIT_GEMM"]


def test_greedy_candidates_are_hidden(tmp_path):
    recorded = job(tmp_path, GRAPH, "conv_find_ex", flags=["--max-workspace", "1000"])
    assert (choices(recorded), found(recorded)) == (["engine 0"], ["IMPLICIT_GEMM", "DIRECT"])
    assert "hid engine 7 TILE_SIZE=2 STAGES=4, which needs 7.2 kB" in recorded.stderr
    assert choices(job(tmp_path, LT, flags=["--max-workspace", "500"])) == ["algo 6"]
    assert choices(job(tmp_path, GRAPH, LT, flags=["--max-workspace", "1M"])) == ["engine 7", "algo 21"]


@pytest.mark.parametrize(
    ("rules", "words"),
    [
        ("avoid engine 7 for attention *", "never matched"),
        ("avoid engine 7 for conv * on 9.1", "written for release 9.1 and is not applied to 9.19.0"),
        ("avoid engine 2 for conv *", "never came to that candidate"),
    ],
)
def test_a_rule_that_does_nothing_is_reported(rules, words, tmp_path):
    recorded = steered(tmp_path, rules, GRAPH)
    assert (choices(recorded), words in recorded.stderr) == (["engine 7"], True)


EDITED = "# around a fault\r\n\r\n  AVOID\tEngine  7 tile_size=2 FOR Conv\u00a0FWD *  # why\r\n"


@pytest.mark.parametrize(
    "saved",
    [EDITED.encode("utf-8-sig"), EDITED.encode("utf-16"), EDITED.replace("\n", "").encode()],
    ids=["bom", "utf-16", "cr"],
)
def test_a_file_reads_as_people_save_it(saved, tmp_path):
    recorded = steered(tmp_path, saved, GRAPH)
    assert (choices(recorded), "line 3 " in recorded.stderr) == (["engine 3"], True)


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("skip engine 7 for conv *", "starts with 'avoid' or 'pin'"),
        ("avoid engine 7", "lacks 'for'"),
        ("avoid 7 for conv *", "comes 'engine NUMBER'"),
        ("avoid engine seven for conv *", "not an engine's number"),
        ("pin engine 7 TILES=2 for conv *", "no knob 'tiles'"),
        ("pin engine 7 STAGES for conv *", "not KNOB=NUMBER"),
        ("avoid algo fastest for conv *", "'fastest' is no algorithm"),
        ("avoid algo 1 for conv * on latest", "comes a release"),
        ('{"version": 1}', "CUDNN_ERRATA_JSON_FILE"),
    ],
)
def test_a_malformed_rule_is_refused_before_the_job_starts(rule, words, tmp_path):
    refused = steered(tmp_path, f"avoid algo 1 for conv *\n\n{rule}\n", GRAPH, exit_code=2)
    assert ("job.rules, line 3: " in refused.stderr, words in refused.stderr, refused.log) == (True, True, [])


def test_a_number_with_a_leading_zero_is_that_number(tmp_path):
    assert choices(steered(tmp_path, "avoid engine 07 for conv * on 9.19.", GRAPH)) == ["engine 3"]


def test_an_overridden_pin_says_so(tmp_path):
    rules = "avoid engine 3 for conv *\npin engine 3 for conv *\npin engine 5 for conv *"
    told = steered(tmp_path, rules, GRAPH).stderr
    assert "was hidden for" in told
    assert "line 2 pins first" in told


def test_steering_is_not_blamed_for_another_problem(tmp_path):
    recorded = steered(tmp_path, "avoid engine 7 for conv *", GRAPH, "sgemm", FAKE_FAULT="cublasSgemm_v2=15")
    findings = cutape_json("diagnose", recorded.trace)["findings"]
    assert [each["severity"] for each in findings if each["rule"] == "steered"] == ["note"]
    assert len(findings) == 2
