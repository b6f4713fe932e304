"""--fingerprint and diff find the first call that differs, and say why."""

import pytest
from driving import cutape, cutape_json
from scenarios.differing.comparing import FRESH, both_runs, diff_text, divergence_of, one_run, outline
from scenarios.sharing.test_report import drawn, section
from scenarios.watch.watching import findings_in, training

SPOIL = "layers[1].before = lambda x: BAD and step == 7 and fill(x, 5)"
EXTENDED = """
def extended(algo=-1, compute=COMPUTE_32F, alpha=ONE, c=C):
    a, b = ((pointer(fill(each, 1, 2, 3)), FP32, 4) for each in (A, B))
    cublas.cublasGemmEx(BLAS, 0, 0, 4, 4, 4, alpha, *a, *b, ZERO, pointer(c), FP32, 4, compute, algo)
"""


def test_equal_runs_are_the_same_and_never_waited_for(tmp_path):
    log = tmp_path / "fake.log"
    runs = both_runs(tmp_path, training(12, FRESH), FAKE_LOG=log)
    assert cutape_json("diff", *runs)["divergence"] is None
    assert "the fingerprints of 108 calls were compared, and none differ" in diff_text(*runs)
    assert len(cutape_json("diff", *runs)["compared"]) == 1
    assert [line for line in log.read_text().splitlines() if "Synchronize" in line] == []
    assert cutape("diff", *runs).returncode == 0


@pytest.mark.parametrize("flags", [["--fingerprint"], ["--fingerprint", "--watch"]], ids=" ".join)
def test_a_difference_from_outside_names_the_last_call_that_agreed(flags, tmp_path):
    runs = both_runs(tmp_path, training(12, FRESH, SPOIL), flags=flags)
    first = cutape_json("diff", *runs)["divergence"]
    assert outline(first) == ("input", "B", "layers.1", "forward", 7)
    assert "layers.0 of Network, forward, iteration 7" in first["evidence"][-1]
    assert not any(each.startswith("before it") for each in first["evidence"])
    assert "network.py" in first["source"] and cutape("diff", *runs).returncode == 1


def test_the_advised_capture_gets_that_occurrence(tmp_path):
    script = training(12, FRESH, SPOIL)
    wanted = divergence_of(tmp_path, script)["capture"]["good"]
    (tmp_path / "again").mkdir()
    answer = cutape_json("diff", *both_runs(tmp_path / "again", script, flags=["--capture", wanted]))
    assert outline(answer["divergence"])[:4] == ("input", "B", "layers.1", "forward")
    assert [(each["tensor"], each["different"]) for each in answer["tensors"]] == [("B", 16), ("C", 16)]


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ("1, 2, 3.0000002384185791, 4", "about 4 in both runs"),
        ("1, 2, 3, 3.9999998", "about 4 in both runs"),
        ("1, 3, 2, 4", "about 4 in both runs"),
        ("1, 2, 3, 2.0**100, 4", "is 4 in the good run and 1.268e+30 in the bad"),
    ],
    ids=["one bit", "one bit of the largest", "two exchanged", "blow-up"],
)
def test_small_and_large_differences_are_found_and_told_apart(values, words, tmp_path):
    first = divergence_of(tmp_path, f"fill(A, *(({values}) if BAD else (1, 2, 3, 4))); fill(B, 0); gemm()")
    assert (first["cause"], first["tensor"], words in first["evidence"][0]) == ("input", "A", True)


def test_padding_and_what_the_output_held_before_do_not_count(tmp_path):
    script = "fill(A, *[1, 2, 3, BAD] * 4); fill(B, *[4, 5, 6, BAD] * 4); fill(C, BAD); gemm(n=3, ld=4)"
    assert "of 1 call were compared, and none differ" in diff_text(*both_runs(tmp_path, script))


def test_an_input_that_the_call_overwrites_is_hashed_first(tmp_path):
    first = divergence_of(tmp_path, "fill(A, 1); fill(B, 1 + BAD); axpy(A, B)")
    assert (first["cause"], first["tensor"]) == ("input", "y")


@pytest.mark.parametrize(
    ("call", "variables", "cause", "words"),
    [
        ("extended(2 if BAD else 1)", {}, "algorithm", "algo"),
        ("extended(compute=77 if BAD else COMPUTE_32F)", {}, "algorithm", "math mode"),
        ("extended(c=C + 4 * BAD)", {}, "algorithm", "alignment of C"),
        ("extended()", {"NVIDIA_TF32_OVERRIDE": 0}, "algorithm", "NVIDIA_TF32_OVERRIDE"),
        ("extended(alpha=scalar('f', 1 + BAD))", {}, "input", "alpha"),
        (
            "extended(alpha=scalar('f', 2)) if BAD else (fill(A, 1, 2, 3), fill(B, 1, 2, 3), gemm())",
            {},
            "input",
            "alpha",
        ),
        ("extended()", {"CUDA_VISIBLE_DEVICES": 0}, "nondeterministic", "a faulty card would look the same"),
        ("extended()", {}, "nondeterministic", "largest magnitude"),
    ],
    ids=[
        "algorithm",
        "math mode",
        "alignment",
        "variable",
        "alpha",
        "alpha of another function",
        "card",
        "nothing",
    ],
)
def test_other_results_from_equal_tensors(call, variables, cause, words, tmp_path):
    first = divergence_of(tmp_path, EXTENDED + call, FAKE_FAULT="cublasGemmEx=wrong", **variables)
    assert (first["cause"], first["tensor"], words in first["evidence"][0]) == (cause, "C", True), first


def test_another_function_for_the_same_product_is_an_algorithm(tmp_path):
    script = EXTENDED + "extended() if BAD else (fill(A, 1, 2, 3), fill(B, 1, 2, 3), gemm())"
    first = divergence_of(tmp_path, script, FAKE_FAULT="cublasGemmEx=wrong")
    assert (first["cause"], first["tensor"]) == ("algorithm", "C")
    assert "function: cublasSgemm_v2 in the good run, cublasGemmEx in the bad" in first["evidence"]


def test_another_algorithm_with_the_same_bits_is_no_divergence(tmp_path):
    assert divergence_of(tmp_path, EXTENDED + "extended(2 if BAD else 1)") is None


def test_other_calls_are_a_sequence(tmp_path):
    first = divergence_of(tmp_path, training(6, FRESH, "if step == 4: gemm(n=2 + BAD)"))
    assert first["cause"] == "sequence"
    assert ["m 2" in first["evidence"][0], "m 3" in first["evidence"][1]] == [True, True]
    assert "backward, iteration 3" in first["evidence"][2]
    assert not any("has failed" in each for each in first["evidence"])


def test_a_difference_in_a_graph_has_its_launch(tmp_path):
    script = "net(); launch = captured(net)\nfor step in range(1, 10):\n"
    script += "    fill(layers[1].output, step + (BAD and step == 6)); launch()"
    first = divergence_of(tmp_path, script)
    assert (outline(first), first["launch"]) == (("nondeterministic", "C", "layers.1", "forward", 6), 6)


def test_watch_still_finds_damage_beside_fingerprints_and_diff_compares_it(tmp_path):
    script = training(5, FRESH, "if BAD and step == 3: fill(layers[1].weight, HUGE)")
    good, bad = both_runs(tmp_path, script, flags=["--watch", "--fingerprint"])
    assert (findings_in(good), findings_in(bad)[0]["iteration"]) == ([], 3)
    (line,) = cutape_json("diff", good, bad)["damage"]
    assert "only the bad run" in line and "layers.1 of Network, forward, iteration 3" in line
    assert cutape_json("diff", bad, bad)["damage"] == []


def test_captured_tensors_say_how_many_by_how_much_and_where(tmp_path):
    script = "fill(A, 1, 1 + BAD / 4, 1, 1, 1, 1, 1 + BAD, 1); fill(B, 0); gemm()"
    (tensor,) = cutape_json("diff", *both_runs(tmp_path, script, flags=["--capture", "cublasSgemm*"]))[
        "tensors"
    ]
    keys = ("tensor", "different", "elements", "largest_difference", "first", "worst")
    assert [tensor[key] for key in keys] == ["A", 2, 16, 1, [1, 0], [2, 1]]


@pytest.mark.parametrize("flags", [[], ["--fingerprint"]], ids=["neither", "one"])
def test_without_fingerprints_values_are_said_not_to_be_compared(flags, tmp_path):
    script = training(8, FRESH, SPOIL)
    text = diff_text(one_run(tmp_path, "good", script, flags), one_run(tmp_path, "bad", script, []))
    assert "values were not compared" in text
    assert ("only the good run has fingerprints" in text) == bool(flags)


def test_the_picture_shows_where_agreement_ends_and_keeps_text_as_text(tmp_path):
    good, bad = both_runs(tmp_path, "Network.__name__ = '</script><b>'\n" + training(12, FRESH, SPOIL))
    cutape_json("diff", good, bad, "-o", bad.with_suffix(".html"))
    dom = drawn(bad)
    assert "layers.1" in section(dom, "first") and "<b>" not in dom
    picture = section(dom, "agreement")
    assert (picture.count("mark good"), picture.count("mark bad")) == (6, 4)
    assert cutape("diff", good, bad, "-o", tmp_path / "page.db").returncode == 2


def test_another_operation_on_the_same_tensors_is_no_algorithm(tmp_path):
    first = divergence_of(tmp_path, "fill(A, 1, 2); fill(B, 3, 4)\ngeam(A, C) if BAD else gemm()")
    assert first["cause"] == "sequence"


def test_what_watch_could_not_look_at_is_said(tmp_path):
    unwatched = "captured(lambda: cublas.cublasSdot_v2(BLAS, 8, pointer(A), 1, pointer(B), 1, ONE))()"
    text = diff_text(*both_runs(tmp_path, f"gemm(); BAD and {unwatched}", flags=["--watch"]))
    assert ("in the bad run, " in text, "in the good run, " in text) == (True, False)
