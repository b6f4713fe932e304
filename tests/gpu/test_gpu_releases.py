"""bisect, replays on two releases and an investigation, on real jobs and NVIDIA's wheels."""

import os
import pathlib
import re
import tarfile

import pytest
from driving import cutape, cutape_json, query
from gpu_jobs import needs_gpu, python, record_job, workload
from library_sets import as_packages, search_path

pytestmark = needs_gpu
needs_releases = pytest.mark.skipif(
    "CUTAPE_TEST_RELEASES" not in os.environ, reason="set CUTAPE_TEST_RELEASES, which may download several GB"
)
NEWEST = "cudnn==9.29"
NAN_IN_DQ, ONE_QUERY = python("failures/attention_backward_nan.py"), python("failures/attention_one_query.py")


def faulty(job, folder):
    if record_job(folder / "job.db", job, flags=["--watch"]).returncode == 0:
        pytest.skip("this cuDNN or GPU does not have the fault")
    return folder / "job.db"


def fetched(release, trace):
    (folder,) = cutape_json("fetch", release, "--for", trace, timeout=900)["folders"]
    return pathlib.Path(folder) / "nvidia" / "cudnn" / "lib"


def fails_on(version, job, trace):
    """Runs the job itself on that release of cuDNN."""
    folder = fetched(f"cudnn=={version}", trace)
    again = trace.with_name(f"{version}.db")
    env = search_path(folder) | as_packages(folder) | {"LD_PRELOAD": folder / "libcudnn.so.9"}
    result = record_job(again, job, env)
    assert query(again, "SELECT DISTINCT version FROM libraries WHERE name GLOB 'libcudnn*'") == [(version,)]
    assert "Traceback" not in result.stderr, result.stderr
    return result.returncode != 0


def known_faults(trace):
    findings = cutape_json("diagnose", trace)["findings"]
    return [(each["severity"], each["next"]) for each in findings if each["rule"] == "known-fault"]


@needs_releases
def test_bisect_names_the_fix_and_the_job_confirms_it(tmp_path):
    trace = faulty(NAN_IN_DQ, tmp_path)
    answer = cutape_json("bisect", trace, timeout=3000)
    releases, fixed = answer["releases"], answer["first_fixed"]
    assert fixed == "9.26.0", answer["conclusions"]
    assert known_faults(trace) == [("error", f"its source names a fix in {fixed}")]
    before = releases[releases.index(fixed) - 1]
    assert [fails_on(version, NAN_IN_DQ, trace) for version in (before, fixed)] == [True, False]


@needs_releases
def test_bisect_finds_the_other_fault_unfixed(tmp_path):
    trace = faulty(ONE_QUERY, tmp_path)
    answer = cutape_json("bisect", trace, timeout=3000)
    newest = answer["releases"][-1]
    assert f"not fixed in {newest}, the newest that was tried" in answer["conclusions"]
    assert (answer["first_fixed"], fails_on(newest, ONE_QUERY, trace)) == (None, True)


def test_one_query_is_a_known_fault_and_two_are_not(tmp_path):
    assert [severity for severity, _ in known_faults(faulty(ONE_QUERY, tmp_path))] == ["error"]
    assert record_job(tmp_path / "two.db", [*ONE_QUERY, 2], flags=["--watch"]).returncode == 0
    assert known_faults(tmp_path / "two.db") == []


@needs_releases
@pytest.mark.alone
def test_a_release_against_itself_shows_no_change(tmp_path):
    record_job(tmp_path / "job.db", workload("resnet_train"))
    answer = cutape_json(
        "replay", tmp_path / "job.db", "--all", "--libs", NEWEST, "--libs", NEWEST, timeout=900
    )
    assert re.fullmatch(
        r"9\.29\.\d+: all 1\d\d calls pass, no change in the total stands out from the noise",
        answer["releases"][1]["conclusion"],
    )


@needs_releases
def test_an_investigation_tells_the_whole_story(tmp_path):
    trace, bundle = faulty(NAN_IN_DQ, tmp_path), tmp_path / "fault.tar.gz"
    fetched(NEWEST, trace)
    assert cutape("bundle", trace, "--investigate", "-o", bundle, timeout=900).returncode == 0
    with tarfile.open(bundle) as archive:
        summary = (
            archive.extractfile(next(each for each in archive if "SUMMARY" in each.name)).read().decode()
        )
    (tmp_path / "SUMMARY.md").write_text(summary)
    wanted = [
        r"q\[2,4,320,64\] keys 320",
        r"smallest: attention bwd bf16 q\[1,1,\d+,\d+\] keys 64",
        "fails at 64 keys, passes at 63",
        "it passes on synthetic data",
        "candidates, non-finite: engine 6",
        "candidates, passed: .*engine 7",
        r"release 9\.19\.\d+: fails",
        r"release 9\.29\.\d+: passes",
        "avoid engine 6",
        r"in the whole run: error \[non-finite\] \(fault: library\)",
        r"another failure, met while shrinking: .* q\[1,1,1,\d+\] .*non-finite in dK, dQ, dV",
    ]
    assert [each for each in wanted if not re.search(each, summary)] == [], summary


@pytest.mark.parametrize(("arguments", "slow"), [([], 2), (["fixed"], 0)])
@pytest.mark.alone
def test_slow_products_get_a_note_and_a_remedy_that_helps(arguments, slow, tmp_path):
    trace = tmp_path / "job.db"
    record_job(trace, python("training/slow_products.py", *arguments))
    notes = [each for each in cutape_json("diagnose", trace)["findings"] if each["rule"] == "slow-call"]
    trials = [each for each in cutape_json("replay", trace, "--all")["trials"] if "remedy" in each]
    assert (len(notes), len(trials)) == (slow, slow)
    assert all(each["remedy"]["gpu_us"] < each["gpu_us"] for each in trials), trials
