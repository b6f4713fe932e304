"""replay --device tells a fault of the library from a fault of one card."""

import pytest
from driving import cutape, cutape_json, query
from scenarios.misuse.scripts import record_script
from scenarios.round_trip.fake_job import FAKES


@pytest.fixture(scope="module")
def call(tmp_path_factory):
    trace, _ = record_script(tmp_path_factory.mktemp("cards"), "gemm()")
    return trace, query(trace, "SELECT call FROM calls WHERE function = 'cublasSgemm_v2'")[0][0]


def machine(fault, gpus=4):
    return {
        "LD_LIBRARY_PATH": FAKES,
        "FAKE_GPUS": gpus,
        "FAKE_FAULT": f"cublasSgemm_v2={fault}" if fault else "",
    }


@pytest.mark.parametrize(
    ("fault", "gpus", "verdict", "words", "status"),
    [
        ("", 4, "same", "the same bits", 0),
        ("wrong", 4, "everywhere", "wrong on every GPU", 1),
        ("wrong:gpu=2", 4, "card", "GPU 2 is wrong always", 1),
        ("nan:gpu=0", 2, "card", "GPU 0 is wrong always", 1),
        ("flaky:gpu=1", 4, "card", "GPU 1 gives other bits now and then", 1),
        ("flaky", 4, "varies", "no card stands out", 1),
        ("13:gpu=2", 4, "card", "On GPU 2 it fails with CUBLAS_STATUS_EXECUTION_FAILED", 1),
        ("3:gpu=2", 4, "undecided", "CUBLAS_STATUS_ALLOC_FAILED", 1),
        ("wrong", 1, "undecided", "Only one GPU", 1),
    ],
)
def test_all_cards(fault, gpus, verdict, words, status, call):
    arguments = "replay", *call, "--device", "all", "--repeat", 6
    assert cutape_json(*arguments, env=machine(fault, gpus))["devices"]["verdict"] == verdict
    result = cutape(*arguments, env=machine(fault, gpus))
    assert (result.returncode, words in " ".join(result.stdout.split())) == (status, True), result.stdout


@pytest.mark.parametrize(
    ("visible", "device", "verdict"),
    [("0,1,2,3", 2, "wrong-result"), ("3,2", 1, "wrong-result"), ("3,2", 0, "passed")],
)
def test_one_card_is_counted_among_the_visible(visible, device, verdict, call):
    env = {**machine("wrong:gpu=2"), "CUDA_VISIBLE_DEVICES": visible}
    assert (
        cutape_json("replay", *call, "--check", "--device", device, env=env)["trials"][0]["verdict"]
        == verdict
    )


@pytest.mark.parametrize(("device", "words"), [("7", "0 to 3"), ("first", "--device")])
def test_a_card_that_is_not_there_is_bad_input(device, words, call):
    result = cutape("replay", *call, "--device", device, env=machine(""))
    assert (result.returncode, words in result.stderr) == (2, True)


@pytest.mark.parametrize(("flags", "advice"), [([], "--check --device 2"), (["--check"], "--device all")])
def test_the_next_step_keeps_to_the_card(flags, advice, call):
    result = cutape("replay", *call, "--device", 2, *flags, env=machine("wrong:gpu=2"))
    assert result.stdout.rstrip().endswith(advice), result.stdout
