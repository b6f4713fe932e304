"""Where a log has thinned out, diff brackets a difference, and claims no more than the checkpoints show."""

import re

import pytest
from driving import cutape_json
from scenarios.differing.comparing import FRESH, both_runs, diff_text, divergence_of, one_run, outline
from scenarios.differing.test_alignment import EXTRAS
from scenarios.differing.test_causes import EXTENDED, SPOIL
from scenarios.watch.watching import training

THIN = ["--fingerprint", "--fingerprint-limit", "20K"]


@pytest.mark.parametrize("step", [700, 999, 0])
def test_a_thinned_log_brackets_the_difference_and_says_how_to_narrow_it(step, tmp_path):
    script = training(1000, FRESH, SPOIL.replace("7", str(step)))
    flags = [*THIN]
    runs = both_runs(tmp_path, script, flags=flags)
    first = cutape_json("diff", *runs)["divergence"]
    if step == 0:
        assert (first, "both runs have, up to number 8,999" in diff_text(*runs)) == (None, True)
        return
    low, high = map(int, re.search(r"iterations (\d+) and (\d+)", first["message"]).groups())
    assert first["cause"] is None and low <= step <= high <= low + step // 50
    (tmp_path / "again").mkdir()
    flags += ["--fingerprint-from", first["next"].split()[-1]]
    assert outline(divergence_of(tmp_path / "again", script, flags=flags)) == (
        "input",
        "B",
        "layers.1",
        "forward",
        step,
    )


def test_a_difference_ahead_of_the_window_is_not_taken_for_one_in_it(tmp_path):
    script = training(300, FRESH, "if BAD and step == 50: fill(layers[1].weight, 1)")
    first = divergence_of(tmp_path, script, flags=["--fingerprint", "--fingerprint-from", "2000"])
    assert (first["cause"], first["iteration"]) == (None, 50)


@pytest.mark.parametrize("flags", [THIN, ["--fingerprint", "--fingerprint-from", "60"]], ids=" ".join)
def test_a_warm_up_in_a_thinned_log_is_no_difference_and_no_clean_bill(flags, tmp_path):
    runs = both_runs(tmp_path, EXTRAS["warm-up of the model"] + training(300, FRESH), flags=flags)
    assert (cutape_json("diff", *runs)["divergence"], "could not be compared" in diff_text(*runs)) == (
        None,
        True,
    )


def test_checkpoints_are_compared_across_algorithms(tmp_path):
    script = EXTENDED + training(100, FRESH) + "for _ in range(50): extended(1 + BAD)"
    first = divergence_of(tmp_path, script, flags=THIN, FAKE_FAULT="cublasGemmEx=wrong")
    assert (first["cause"], first["function"]) == (None, "cublasGemmEx")


@pytest.mark.parametrize(
    ("during", "after"),
    [
        ("pass", "gemm(a=layers[2].output, n=2)"),
        ("for _ in range(150 * (step % 300 == 0)): gemm(a=layers[2].output, n=2)", ""),
    ],
    ids=["one call at the end", "bursts"],
)
def test_a_rare_call_does_not_lead_the_advice_astray(during, after, tmp_path):
    script = training(1000, FRESH, "if BAD and step == 700: fill(layers[1].weight, 0.5)", during) + after
    start = divergence_of(tmp_path, script, flags=THIN)["next"].split()[-1]
    (tmp_path / "again").mkdir()
    first = divergence_of(tmp_path / "again", script, flags=[*THIN, "--fingerprint-from", start])
    assert outline(first) == ("input", "A", "layers.1", "forward", 700)


def test_a_rare_call_s_checkpoint_does_not_vouch_for_the_others(tmp_path):
    lines = (
        "if BAD and step == 994: fill(layers[1].weight, 0.5)",
        "if step % 100 == 98: gemm(n=2)",
        "if BAD and step == 999: time.sleep(1.5); os.kill(os.getpid(), 9)",
    )
    text = diff_text(*both_runs(tmp_path, training(1100, FRESH, *lines), flags=THIN))
    reach = int(re.search(r"both runs have, up to number ([\d,]+)", text)[1].replace(",", ""))
    assert 9 * 970 < reach < 9 * 994


@pytest.mark.parametrize(
    ("warm_up", "flags_of_good"),
    [(0, THIN), (0, ["--fingerprint"]), (200, [*THIN, "--fingerprint-from", "2000"])],
    ids=["apart", "within", "after a long warm-up"],
)
def test_windows_over_other_steps_are_no_difference(warm_up, flags_of_good, tmp_path):
    script = f"for _ in range({warm_up} * BAD): fill(net.batch, 77); net()\n" + training(400, FRESH)
    good = one_run(tmp_path, "good", script, flags_of_good)
    bad = one_run(tmp_path, "bad", script, [*THIN, "--fingerprint-from", "2000"])
    assert cutape_json("diff", good, bad)["divergence"] is None
    assert ("could not be lined up" in diff_text(good, bad)) == (flags_of_good != ["--fingerprint"])


@pytest.mark.parametrize(
    "line", ["pass", "if BAD and step == 50: fill(layers[1].weight, 1)"], ids=["warm-up", "difference"]
)
def test_killed_runs_whose_windows_do_not_line_up(line, tmp_path):
    warm_up = "for _ in range(200 * BAD): fill(net.batch, 77); net()\n" if line == "pass" else ""
    script = warm_up + training(400, FRESH, line) + "time.sleep(1.5); os.kill(os.getpid(), 9)"
    first = divergence_of(tmp_path, script, flags=[*THIN, "--fingerprint-from", "2000"])
    assert (first and first["iteration"]) == (None if warm_up else 50)
