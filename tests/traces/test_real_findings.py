"""diagnose and diff on the traces of real jobs."""

import pytest
from driving import ROOT, cutape, cutape_json
from scenarios.sharing.tampering import edit
from traces.fixtures import FIRST_RULES, HEALTHY, fixture
from traces.truths import TRUTHS, assert_tells_the_truth, complaints


@pytest.mark.parametrize("name", TRUTHS)
def test_the_first_finding_is_the_truth(name, tmp_path):
    trace = fixture(name, tmp_path)
    assert_tells_the_truth(name, trace, ROOT / "tests" / "gpu" / "jobs" / "failures")
    text = cutape("diagnose", trace)
    assert text.returncode == 1
    assert len(text.stdout.splitlines()) <= 30


@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_job_gets_no_complaint(name, tmp_path):
    trace = fixture(name, tmp_path)
    assert complaints(trace) == []
    assert cutape("diagnose", trace).returncode == 0


def test_a_bare_copy_of_libcublas_is_still_found_out(tmp_path):
    trace = fixture("mixed_cublas", tmp_path)
    edit(trace, "UPDATE library SET version = '' WHERE version_source = 'file name'")
    first = complaints(trace)[0]
    assert (first["rule"], first["severity"]) == ("mixed-libraries", "error")
    assert "different installs" in first["message"]


def test_a_declined_algorithm_is_listed_with_its_status(tmp_path):
    (finding,) = complaints(fixture("legacy_conv_6", tmp_path))
    assert finding["rule"] == "no-engine"
    assert finding["evidence"][0].startswith("algo 6 WINOGRAD: CUDNN_STATUS_NOT_SUPPORTED")


@pytest.mark.parametrize("name", FIRST_RULES)
def test_the_first_rule(name, tmp_path):
    assert complaints(fixture(name, tmp_path))[0]["rule"] == FIRST_RULES[name]


def test_a_trace_does_not_differ_from_itself(tmp_path):
    trace = fixture("resnet_train", tmp_path)
    assert cutape_json("diff", trace, trace) == {"differences": []}
    assert cutape("diff", trace, trace).returncode == 0


def test_diff_puts_the_library_and_its_cause_first(tmp_path):
    good, bad = fixture("resnet_infer", tmp_path), fixture("mixed_cudnn", tmp_path)
    found = cutape_json("diff", good, bad)["differences"]
    graph = next(each for each in found if each["subject"] == "libcudnn_graph.so.9")
    assert found[0]["kind"] == "library"
    assert (graph["good"][:4], graph["bad"][:4]) == ("9.19", "9.14")
    assert "LD_PRELOAD" in [each["subject"] for each in found if each["kind"] == "environment"]
    assert cutape("diff", good, bad).returncode == 1
