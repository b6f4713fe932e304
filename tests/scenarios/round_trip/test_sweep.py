"""sweep, with bad candidates planted in the fake libraries."""

import json
import os
import re
import shlex
import shutil
import signal
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest
from driving import CUTAPE, cutape, cutape_json, query
from fake_job import FAKES, OLDER_PARTS, job, on_fakes, verb

LT = "lt_matmul Atype=0 Btype=0 Ctype=0 Dtype=0"
SMALL = "x_dims=1,2,4,4 w_dims=2,2,3,3 y_dims=1,2,4,4"
CLASSIC, GRAPH = f"conv_forward {SMALL}", f"graph fused=0 {SMALL}"


def verdicts(swept):
    return {" ".join(trial["candidate"].split()[:3]): trial["verdict"] for trial in swept.trials()}


def older_release(tmp_path):
    older = shutil.copytree(FAKES, tmp_path / "older")
    shutil.copytree(OLDER_PARTS, older, dirs_exist_ok=True)
    return older


def test_every_classic_algorithm_has_its_workspace_or_its_reason(tmp_path):
    swept = verb("sweep", job(tmp_path, CLASSIC))
    trials = sorted(swept.trials(), key=lambda trial: trial["candidate"])
    assert swept.exit_code == 0
    assert [trial["verdict"] for trial in trials] == ["passed"] * 3 + ["unsupported"] + ["passed"] * 4
    assert [trial.get("workspace_bytes") for trial in trials] == [0, 8192, 2048, None, 4096, 5120, 6144, 7168]
    assert [trial["job_choice"] for trial in trials] == [number == 1 for number in range(8)]
    assert "algorithm 3 is not implemented" in trials[3]["reason"]
    assert all(
        trial["error"] < 1e-6 and trial["gpu_us"] > 0 for trial in trials if trial["verdict"] == "passed"
    )


def test_a_crash_or_a_hang_costs_one_worker(tmp_path):
    faults = ",".join(
        f"cudnnConvolutionForward={what}:algo={number}"
        for number, what in [(0, "crash"), (2, "hang"), (4, "wrong"), (5, "5000"), (6, "overrun")]
    )
    swept = verb("sweep", job(tmp_path, CLASSIC), "--timeout", "2", FAKE_FAULT=faults)
    assert swept.exit_code == 1
    assert [verdict for _, verdict in sorted(verdicts(swept).items())] == [
        "crashed",
        "passed",
        "timed-out",
        "unsupported",
        "wrong-result",
        "failed",
        "out-of-bounds",
        "passed",
    ]
    assert len(swept.received("cuInit")) == 3


def test_a_candidate_that_gives_nan_does_not_look_accurate(tmp_path):
    recorded = job(tmp_path, CLASSIC)
    verb("sweep", recorded, FAKE_FAULT="cudnnConvolutionForward=nan:algo=4")
    table = cutape("sweep", recorded.trace, "--stored").stdout
    assert re.findall(r" non-finite +(\S+) +\d", table) == ["inf"]
    assert [float(error) < 1e-6 for error in re.findall(r" passed +(\S+) +\d", table)] == [True] * 6


def test_graph_engines_come_with_the_heuristics_knobs_and_bare(tmp_path):
    swept = verb("sweep", job(tmp_path, GRAPH), FAKE_UNSUPPORTED_ENGINE=5)
    assert [trial["candidate"] for trial in swept.trials()] == [
        "engine 7 TILE_SIZE=2 STAGES=4",
        "engine 3 TILE_SIZE=1",
        *(f"engine {number}" for number in range(8)),
    ]
    assert {name for name, verdict in verdicts(swept).items() if verdict != "passed"} == {"engine 5"}
    assert swept.exit_code == 0


@pytest.mark.parametrize(
    "request_text", [f"conv_workspace {SMALL} algo=3", f"{GRAPH} engine=5", LT.replace("matmul", "heuristic")]
)
def test_a_job_that_never_got_to_compute_can_be_swept(request_text, tmp_path):
    recorded = job(tmp_path, request_text, FAKE_UNSUPPORTED_ENGINE=5)
    swept = verb("sweep", recorded, FAKE_UNSUPPORTED_ENGINE=5)
    refused = recorded.answers()[0][0] != 0
    assert sum(trial["verdict"] == "passed" for trial in swept.trials()) >= 3
    assert [(trial["verdict"], trial["reproduced"]) for trial in swept.trials() if trial["job_choice"]] == [
        ("unsupported", True)
    ] * refused
    assert swept.exit_code == refused


@pytest.mark.parametrize(
    ("request_text", "fault", "steered", "ran"),
    [
        (GRAPH, "cudnnBackendExecute=wrong:engine=7", f"{GRAPH} heuristic=0 falls_back=1", "engine 3"),
        (LT, "cublasLtMatmul=nan:algo=21", f"{LT} algo=heuristic max_workspace=4096", "algo 6"),
    ],
    ids=["graph", "cuBLASLt"],
)
def test_the_rules_that_it_writes_get_the_job_around_the_fault(request_text, fault, steered, ran, tmp_path):
    rules = tmp_path / "job.rules"
    assert verb("sweep", job(tmp_path, request_text), "--write-rules", rules, FAKE_FAULT=fault).exit_code == 1
    assert len([line for line in rules.read_text().splitlines() if line.startswith("avoid")]) == 1
    again = job(tmp_path, steered, flags=["--rules", rules])
    assert ran in cutape_json("show", again.trace)["summary"]
    errata = tmp_path / "job.errata.json"
    assert errata.exists() == (request_text == GRAPH)
    if errata.exists():
        assert [(rule["operation"], rule["engine"]) for rule in json.loads(errata.read_text())["rules"]] == [
            ("ConvFwd", 7)
        ]


def test_releases_are_compared(tmp_path):
    recorded, rules = job(tmp_path, GRAPH), tmp_path / "job.rules"
    flags = ["--libs", FAKES, "--libs", older_release(tmp_path), "--write-rules", rules]
    swept = verb("sweep", recorded, *flags, FAKE_FAULT="cudnnBackendExecute=nan:version=91900")
    answer = json.loads(swept.stdout)
    assert (answer["last_good"], answer["first_bad"]) == ("9.14.0", "9.19.0")
    assert [
        (trial["verdict"], trial["fidelity"])
        for trial in swept.trials()
        if trial["library_version"] == "9.14.0"
    ] == [("passed", "substituted")]
    assert ("no good candidate" in swept.stderr, rules.exists()) == (True, False)
    table = cutape("sweep", recorded.trace, "--stored").stdout
    assert "last good release 9.14.0, first bad 9.19.0" in table
    assert "no candidate passes in this release; 9.14.0 does" in table


def test_a_release_that_borrows_a_part_is_not_judged(tmp_path):
    older = older_release(tmp_path)
    (older / "libcudnn_graph.so.9").unlink()
    swept = verb("sweep", job(tmp_path, CLASSIC), "--libs", older)
    assert swept.exit_code == 3
    assert "libcudnn_graph.so.9 was loaded, which is not in" in swept.stdout + swept.stderr


def test_ctrl_c_loses_no_trial(tmp_path):
    recorded = job(tmp_path, CLASSIC)
    env = {**os.environ, "LD_LIBRARY_PATH": str(FAKES), "FAKE_FAULT": "cudnnConvolutionForward=hang:algo=4"}
    with subprocess.Popen(
        [CUTAPE, "sweep", recorded.trace],
        env=env,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as sweeping:
        while len(list(recorded.trace.parent.glob("*/*.part"))) < 4 and sweeping.poll() is None:
            time.sleep(0.05)
        sweeping.send_signal(signal.SIGINT)
    assert len(cutape_json("sweep", recorded.trace, "--stored")["trials"]) == 4
    assert query(recorded.trace, "SELECT verdict FROM trial ORDER BY number") == [("passed",)] * 3 + [
        ("unsupported",)
    ]


def test_what_cannot_be_swept_is_refused(tmp_path):
    recorded = job(tmp_path, CLASSIC)
    assert verb("sweep", recorded, FAKE_NO_GPU=1).exit_code == 3
    assert "no candidates" in verb("sweep", recorded, recorded.call("cudnnCreateFilterDescriptor")).stderr
    assert "exists" in verb("sweep", recorded, "--write-rules", recorded.trace).stderr
    assert "both hold release" in verb("sweep", recorded, "--libs", FAKES, "--libs", FAKES).stderr
    assert "holds no sweep" in verb("sweep", recorded, "--stored").stderr


def test_a_declined_choice_is_not_replaced_on_its_own_release(tmp_path):
    own = verb("sweep", job(tmp_path, GRAPH), FAKE_UNSUPPORTED_ENGINE=7).trials()[0]
    assert (own["job_choice"], own["verdict"], own["fidelity"]) == (True, "unsupported", "exact")


def test_a_sweep_without_its_candidates_draws_no_conclusion(tmp_path):
    rules = tmp_path / "job.rules"
    fault = "cublasLtMatmulAlgoGetHeuristic=crash"
    swept = verb("sweep", job(tmp_path, LT), "--write-rules", rules, FAKE_FAULT=fault)
    assert (swept.exit_code, json.loads(swept.stdout)["complete"], rules.exists()) == (3, False, False)


def test_too_little_workspace_does_not_make_an_algorithm_bad(tmp_path):
    rules = tmp_path / "job.rules"
    swept = verb("sweep", job(tmp_path, f"{CLASSIC} workspace_size=0"), "--write-rules", rules)
    own, twin = [trial for trial in swept.trials() if trial["candidate"].startswith("algo 1 ")]
    assert (own["reproduced"], twin["verdict"], rules.exists()) == (True, "passed", False)


@pytest.mark.parametrize(
    ("request_text", "fault", "steps"),
    [
        (CLASSIC, "cudnnConvolutionForward=wrong:algo=2", []),
        (CLASSIC, "cudnnConvolutionForward=wrong:algo=1", ["minimize", "sweep"]),
        (CLASSIC, "cudnnConvolutionForward=wrong", ["minimize"]),
        (CLASSIC, "cudnnConvolutionForward=wrong:version=91900", ["minimize"]),
        (f"{CLASSIC} workspace_size=0", "", ["minimize"]),
        (f"{CLASSIC} workspace_size=0", "cudnnConvolutionForward=wrong:algo=2", ["minimize"]),
    ],
    ids=[
        "another is bad",
        "the choice is bad",
        "all are bad",
        "the release is bad",
        "the job is at fault",
        "the job is at fault and another is bad",
    ],
)
def test_steering_is_suggested_only_where_a_rule_would_help(request_text, fault, steps, tmp_path):
    releases = ["--libs", FAKES, "--libs", older_release(tmp_path)]
    command = (CUTAPE, "sweep", job(tmp_path, request_text).trace, *releases)
    said = on_fakes(tmp_path, *command, recorded=False, FAKE_FAULT=fault).stdout
    assert "algo 7" in said
    assert re.findall(r"^(?:next|or, to keep the job off it): cutape (\w+)", said, re.MULTILINE) == steps


def test_a_sweep_that_no_rule_can_describe_still_gives_its_verdict(tmp_path):
    recorded = job(tmp_path, CLASSIC)
    verb("sweep", recorded, FAKE_FAULT="cudnnConvolutionForward=wrong:algo=1")
    with closing(sqlite3.connect(recorded.trace)) as trace, trace:
        trace.execute("UPDATE trial SET json = replace(json, '9.19.0', '9.19.0rc1')")
    shown = on_fakes(tmp_path, CUTAPE, "sweep", recorded.trace, "--stored", recorded=False)
    assert (shown.exit_code, shown.stderr) == (1, "")
    assert "next: cutape minimize" in shown.stdout
    assert "--write-rules" not in shown.stdout
    asked = verb("sweep", recorded, "--stored", "--write-rules", tmp_path / "job.rules")
    assert (asked.exit_code, json.loads(asked.stdout)["files"]) == (1, [])
    assert "a rule cannot name algo 1 on 9.19.0rc1" in asked.stderr


def test_suggested_commands_run_the_call_as_the_last_one_did(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trace = job(tmp_path, CLASSIC).trace
    options = ["--seed", "7", "--libs", str(older_release(tmp_path))]

    def follow(*words):
        fault = "cudnnConvolutionForward=wrong:algo=1:version=91400"
        result = on_fakes(tmp_path, CUTAPE, *words, recorded=False, FAKE_FAULT=fault)
        hints = re.findall(
            r"^ *(?:next|or, to keep the job off it):? +cutape (.*)", result.stdout, re.MULTILINE
        )
        return result.exit_code, [shlex.split(hint) for hint in hints]

    code, (check,) = follow("replay", trace, *options)
    assert code == 0
    code, (sweep,) = follow(*check)
    assert code == 1
    code, (minimize, write_rules) = follow(*sweep)
    assert (code, minimize[-4:]) == (1, options)
    follow(*write_rules)
    assert re.search(r"^avoid algo 1 .* on 9\.14\.0", (tmp_path / "job.rules").read_text(), re.MULTILINE)
    code, (replay,) = follow(*minimize)
    assert (code, follow(*replay)[0]) == (0, 1)
