"""What bundle --investigate tells support, and what it does not claim."""

import tarfile

import pytest
from driving import cutape, cutape_json
from scenarios.releases.wheels import CLASSIC, FUNCTION, with_wheels
from scenarios.round_trip.fake_job import job


def summary_of(trace, env, *flags):
    bundle = trace.with_suffix(".tar.gz")
    cutape_json("bundle", trace, "-o", bundle, *flags, env=env)
    with tarfile.open(bundle) as archive:
        return (
            archive.extractfile(next(name for name in archive.getnames() if name.endswith("SUMMARY.md")))
            .read()
            .decode()
        )


def test_an_investigation_tells_the_whole_story_and_a_shrunk_call_is_not_the_job_s(wheels, tmp_path):
    trace = job(tmp_path, CLASSIC).trace
    env = with_wheels(wheels, tmp_path, FAKE_FAULT=f"{FUNCTION}=nan:algo=1:version<92400")
    cutape_json("fetch", "cudnn==9.24", "--for", trace, env=env)
    summary = summary_of(trace, env, "--investigate")
    wanted = [
        "x[1,2,4,4]",
        "in the job",
        "smallest: conv fwd fp32 x[1,1,1,1]",
        "non-finite on synthetic data",
        "candidates, non-finite: algo 1",
        "avoid algo 1",
        "release 9.19.0: fails",
        "release 9.24.0: passes",
    ]
    assert ([each for each in wanted if each not in summary], str(tmp_path) in summary) == ([], False), (
        summary
    )
    cutape_json("minimize", trace, "-o", tmp_path / "small.db", env=env)
    summary = summary_of(tmp_path / "small.db", env)
    assert ("in the job:" in summary, "may have made" in summary) == (False, True)


def test_nothing_about_a_shrunk_call_is_laid_on_the_job(wheels, tmp_path):
    fault, small = f"{FUNCTION}=nan:algo=1", tmp_path / "small.db"
    trace = job(
        tmp_path, f"{CLASSIC} x_holds=1 w_holds=1 y_holds=0", flags=["--watch"], FAKE_FAULT=fault
    ).trace
    env = with_wheels(wheels, tmp_path, FAKE_FAULT=fault)
    cutape_json("minimize", trace, "-o", small, env=env)
    summary = summary_of(small, env, "--investigate", "--with-data")
    assert ("avoid algo" in summary, "in the whole run" in summary) == (False, False)
    assert "as in the job: reproduced" in cutape("replay", trace, env=env).stdout
    replayed = cutape("replay", small.with_suffix(".tar.gz"), env=env).stdout
    assert ("as in the recorded replay: reproduced" in replayed, "the job" in replayed) == (True, False), (
        replayed
    )


@pytest.mark.parametrize("fault", ["", f"{FUNCTION}=5000"], ids=["does not replay", "replays"])
def test_releases_that_pass_are_not_offered_for_a_fault_that_does_not_replay(fault, wheels, tmp_path):
    trace = job(tmp_path, CLASSIC, FAKE_FAULT=f"{FUNCTION}=5000").trace
    summary = summary_of(trace, with_wheels(wheels, tmp_path, FAKE_FAULT=fault), "--investigate")
    assert ("this says nothing about it" in summary) == (not fault)


@pytest.mark.parametrize(
    ("fault", "workaround", "has_find"),
    [
        (f"{FUNCTION}=nan:algo=1", "algo 0 IMPLICIT_GEMM", False),
        (f"{FUNCTION}=nan:algo=1,{FUNCTION}=wrong", None, False),
        (f"{FUNCTION}=crash:algo=1,{FUNCTION}=crash:first2<4", "algo 0 IMPLICIT_GEMM", True),
    ],
    ids=["one fault", "the others are wrong", "a second crash"],
)
def test_minimize_holds_a_candidate_that_is_right(fault, workaround, has_find, wheels, tmp_path):
    env = with_wheels(wheels, tmp_path, FAKE_FAULT=fault)
    answer = cutape_json("minimize", job(tmp_path, CLASSIC).trace, "-o", tmp_path / "small.db", env=env)
    assert (answer["workaround"], bool(answer["other_finds"])) == (workaround, has_find)
