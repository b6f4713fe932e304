"""bisect, with faults planted in some releases of the fake cuDNN."""

import contextlib
import shutil
import sqlite3

import pytest
from driving import cutape, cutape_json
from scenarios.releases.wheels import CLASSIC, FUNCTION, GRAPH, with_wheels
from scenarios.round_trip.fake_job import job


def bisected(trace, wheels, cache, fault, *flags):
    return cutape_json("bisect", trace, *flags, env=with_wheels(wheels, cache, FAKE_FAULT=fault))


def ends_of(answer):
    return [answer[key] and answer[key][2:4] for key in ("last_good", "first_bad", "first_fixed")]


def test_both_ends_are_found_with_few_downloads(wheels, tmp_path):
    answer = bisected(
        job(tmp_path, CLASSIC).trace, wheels, tmp_path, f"{FUNCTION}=nan:version>91200:version<92400"
    )
    assert ends_of(answer) == ["12", "13", "24"]
    assert len(list(tmp_path.glob("releases/*.7"))) <= 8
    assert "were not tried, and a fault can come and go" in answer["conclusions"][-1]


@pytest.mark.parametrize(
    ("fault", "flags", "ends", "words"),
    [
        ("", [], [None, None, None], "no release that was tried is bad"),
        (f"{FUNCTION}=wrong", [], [None, "10", None], "not fixed in 9.26.0"),
        (f"{FUNCTION}=crash:version>92100", [], ["21", "22", None], "last good 9.21.0"),
        (
            f"{FUNCTION}=3000:version<91400,{FUNCTION}=nan:version<92000",
            [],
            [None, "14", "20"],
            "no older one",
        ),
        (
            f"{FUNCTION}=3000:version=91500,{FUNCTION}=nan:version>91400",
            [],
            ["14", "16", None],
            "first bad 9.16",
        ),
        (
            f"{FUNCTION}=nan:version=91200",
            ["--good", "9.11", "--bad", "cudnn==9.12"],
            ["11", "12", "13"],
            "fixed",
        ),
        (
            f"{FUNCTION}=nan:version=91200,{FUNCTION}=nan:version=91900",
            ["--every"],
            ["11", "12", "20"],
            "comes and goes",
        ),
        (f"{FUNCTION}=slow:version>92200", ["--slower", 500], ["22", "23", None], "first bad 9.23.0"),
        (
            f"{FUNCTION}=slow:version>91400:version<92400",
            ["--slower", 500, "--good", "9.12"],
            ["14", "15", "24"],
            "against those of 9.12.0",
        ),
        (
            f"{FUNCTION}=slow:version<92000,{FUNCTION}=slow:version>92400",
            ["--slower", 500, "--good", "9.21"],
            ["24", "25", None],
            "not fixed",
        ),
        (
            f"{FUNCTION}=slow:version>91400",
            ["--slower", 500],
            [None, None, None],
            "name an older one with --good",
        ),
        (
            f"{FUNCTION}=nan:version<92400",
            ["--good", "9.14"],
            [None, "14", "24"],
            "--good names 9.14.0, which is bad",
        ),
        (
            "",
            ["--bad", "9.12"],
            [None, None, None],
            "which is good the job's own release, 9.19.0, was not tried",
        ),
    ],
    ids=[
        "healthy",
        "always",
        "after the job's",
        "old ones decline",
        "one declines",
        "given",
        "twice",
        "slower",
        "slower in the job",
        "slower after a newer one",
        "slower than unknown",
        "good is bad",
        "bad is good",
    ],
)
def test_other_histories(fault, flags, ends, words, wheels, cache, tmp_path):
    answer = bisected(job(tmp_path, CLASSIC).trace, wheels, cache, fault, *flags)
    assert (ends_of(answer), words in " ".join(answer["conclusions"])) == (ends, True), answer["conclusions"]
    assert bool(answer["skipped"]) == ("3000" in fault)


def test_a_fault_that_is_no_longer_chosen_is_not_called_fixed(wheels, cache, tmp_path):
    trace = job(tmp_path, f"{GRAPH} engine=5").trace
    fault = "cudnnBackendExecute=nan:engine=5,cudnnBackendExecute=nan:version<92600"
    answer = bisected(trace, wheels, cache, fault)
    assert (answer["first_fixed"], "in 9.26.0 the fault is still there" in answer["conclusions"][2]) == (
        None,
        True,
    )


def test_without_a_gpu_nothing_is_fetched(wheels, tmp_path):
    result = cutape(
        "bisect", job(tmp_path, CLASSIC).trace, env=with_wheels(wheels, tmp_path, FAKE_NO_GPU="1")
    )
    assert (result.returncode, (tmp_path / "releases").exists()) == (3, False)


def test_a_release_with_another_fault_is_skipped(wheels, cache, tmp_path):
    fault = f"{FUNCTION}=crash:version=92600,{FUNCTION}=nan:version<92400"
    answer = bisected(job(tmp_path, CLASSIC).trace, wheels, cache, fault)
    assert (answer["first_fixed"], answer["skipped"]) == ("9.24.0", ["9.26.0"])


@pytest.mark.parametrize(
    ("until", "words"),
    [
        (":version<92400", None),
        (":version<92600", "is not fixed in 9.24.0 and passes in 9.26.0"),
        ("", "is not fixed in 9.24.0 and is not fixed in 9.26.0"),
    ],
)
def test_a_fix_is_not_taken_for_that_of_the_job_s_other_fault(until, words, wheels, cache, tmp_path):
    fault = f"{FUNCTION}=nan:version<92400,cudnnBackendExecute=nan{until}"
    trace = job(tmp_path, CLASSIC, GRAPH, flags=["--watch"], FAKE_FAULT=fault).trace
    answer = bisected(trace, wheels, cache, fault)
    assert (answer["first_fixed"], answer["other_faults"][0]["release"]) == ("9.24.0", "9.24.0")
    assert [words in line for line in answer["conclusions"] if "another" in line] == [True] * bool(words)


CAVEATS = (
    "could not be judged",
    "says nothing",
    "own arguments",
    "no longer takes",
    "at hand",
    "no more were",
    "no longer chosen",
    "comes and goes",
    "does not take",
    "was not tried",
)


def caveats_of(answer):
    return [words for words in CAVEATS if any(words in line for line in answer["conclusions"])]


@pytest.mark.parametrize(
    ("call", "in_job", "here", "caveats"),
    [
        (CLASSIC, "", f"{FUNCTION}=nan:version<92400", []),
        (CLASSIC, "", "", []),
        (CLASSIC, "", f"{FUNCTION}=nan:version<92000,{FUNCTION}=3000:version=92000", ["could not be judged"]),
        (CLASSIC, f"{FUNCTION}=5000", "", ["says nothing"]),
        (f"{CLASSIC} w_dims=2,3,3,3", f"{FUNCTION}=2000", f"{FUNCTION}=2000", ["own arguments"]),
        (
            f"{GRAPH} engine=5",
            "",
            "cudnnBackendExecute=nan:engine=5:version<92400,cudnnBackendExecute=3000:engine=5:version>92300",
            ["no longer takes"],
        ),
        (
            f"{GRAPH} engine=5",
            "",
            "cudnnBackendExecute=3000:engine=5:version<91500,cudnnBackendExecute=nan:engine=5",
            ["does not take"],
        ),
    ],
    ids=["fixed", "healthy", "skipped", "not reproduced", "the job's mistake", "engine gone", "engine new"],
)
def test_a_conclusion_says_what_it_cannot_show(call, in_job, here, caveats, wheels, cache, tmp_path):
    assert caveats_of(bisected(job(tmp_path, call, FAKE_FAULT=in_job).trace, wheels, cache, here)) == caveats


def test_with_no_index_the_conclusion_is_about_the_cache(wheels, tmp_path):
    trace = job(tmp_path, CLASSIC).trace
    cutape_json("fetch", "cudnn==9.26", "--for", trace, env=with_wheels(wheels, tmp_path))
    answer = bisected(trace, tmp_path, tmp_path, f"{FUNCTION}=nan:version<92200")
    assert (answer["first_fixed"], caveats_of(answer)) == ("9.26.0", ["at hand"])


def test_a_failed_download_loses_no_trial(wheels, tmp_path):
    broken = shutil.copytree(wheels, tmp_path / "wheels")
    for wheel in broken.glob("*-9.2[0-5].*"):
        wheel.write_text("cut short")
    answer = bisected(job(tmp_path, CLASSIC).trace, broken, tmp_path, f"{FUNCTION}=nan:version<92200")
    assert (answer["first_fixed"], caveats_of(answer)) == ("9.26.0", ["could not be judged", "no more were"])


def test_a_faulty_call_that_diagnose_leaves_out_is_tried_too(wheels, cache, tmp_path):
    fault = f"{FUNCTION}=nan:version<92400,{FUNCTION}=nan:algo=5"
    calls = [f"{CLASSIC} algo={number} x_holds=1 w_holds=1 y_holds=0" for number in (0, 1, 2, 4, 5)]
    trace = job(tmp_path, *calls, flags=["--capture", "*"], FAKE_FAULT=fault).trace
    assert len(cutape_json("diagnose", trace)["findings"]) == 3
    (line,) = (each for each in bisected(trace, wheels, cache, fault)["conclusions"] if "another" in each)
    assert ("algo 5" in line, "not fixed in 9.26.0" in line) == (True, True)


@pytest.mark.parametrize(("release", "fidelity"), [("9.19", "exact"), ("9.26", "substituted")])
def test_a_crash_while_choosing_is_not_laid_on_the_job_s_engine(release, fidelity, wheels, cache, tmp_path):
    env = with_wheels(wheels, cache, FAKE_FAULT="cudnnBackendFinalize=crash")
    trace = job(tmp_path, GRAPH).trace
    (trial,) = cutape_json("replay", trace, "--libs", f"cudnn=={release}", env=env)["trials"]
    assert (trial["verdict"], trial["fidelity"], "engine" in trial) == (
        "crashed",
        fidelity,
        fidelity == "exact",
    )


def test_a_crash_is_not_taken_for_the_job_s_nan(wheels, cache, tmp_path):
    call = f"{CLASSIC} x_holds=1 w_holds=1 y_holds=0"
    trace = job(tmp_path, call, flags=["--watch"], FAKE_FAULT=f"{FUNCTION}=nan").trace
    answer = bisected(trace, wheels, cache, f"{FUNCTION}=crash:version>92400")
    assert (answer["first_bad"], answer["skipped"], caveats_of(answer)) == (
        None,
        ["9.26.0"],
        ["says nothing"],
    )


def test_without_the_job_s_release_it_starts_from_the_nearest(wheels, cache, tmp_path):
    trace = job(tmp_path, CLASSIC).trace
    with contextlib.closing(sqlite3.connect(trace)) as database, database:
        database.execute("UPDATE library SET version = '9.18.0' WHERE name LIKE 'libcudnn%'")
    answer = bisected(trace, wheels, cache, f"{FUNCTION}=nan:version>91200:version<92400")
    assert (ends_of(answer), caveats_of(answer)) == (["12", "13", "24"], ["was not tried"])


def test_the_job_s_engine_is_tried_though_the_default_fails_alike(wheels, cache, tmp_path):
    fault = "cudnnBackendExecute=5000"
    answer = bisected(job(tmp_path, f"{GRAPH} engine=5", FAKE_FAULT=fault).trace, wheels, cache, fault)
    assert {each["engine"].split()[1] for each in answer["trials"]} == {"5"}
