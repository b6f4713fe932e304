"""The note on large products that miss the tensor cores, its near-misses, and the timing of its remedy."""

import pytest
from driving import cutape_json
from scenarios.misuse.scripts import findings_of, record_script, text_of
from scenarios.round_trip.fake_job import FAKES

PRODUCT = """
a, b, c = ((pointer(memory(1 << 28)), {kind}, rows) for rows in ({m}, {k}, {m}))
cublas.cublasGemmEx(BLAS, 0, 0, {m}, 2048, {k}, ONE, *a, *b, ZERO, *c, {compute}, -1)
"""


@pytest.mark.parametrize(
    ("kind", "m", "k", "compute", "words"),
    [
        ("FP32", 4096, 4096, 68, "TF32 is not allowed"),
        ("FP16", 50257, 768, 68, "pad 50,257 to a multiple of 8"),
        ("FP32", 4096, 4096, 77, None),
        ("FP16", 50304, 768, 68, None),
        ("FP32", 512, 512, 68, None),
    ],
    ids=["fp32", "odd rows", "TF32", "padded", "small"],
)
def test_a_large_product_off_the_tensor_cores_is_a_note(kind, m, k, compute, words, tmp_path):
    script = PRODUCT.format(kind=kind, m=m, k=k, compute=compute)
    found = [
        each for each in findings_of(tmp_path, script, FAKE_IDLE=1, timeout=20) if each["rule"] == "slow-call"
    ]
    assert [(each["severity"], words in text_of(each)) for each in found] == (
        [("note", True)] if words else []
    )


@pytest.mark.parametrize(("kind", "what"), [("FP32", "TF32"), ("FP16", "m padded to 4104 and packed rows")])
def test_replay_times_the_remedy(kind, what, tmp_path):
    trace, _ = record_script(
        tmp_path, PRODUCT.format(kind=kind, m=4097, k=3000, compute=68), FAKE_IDLE=1, timeout=20
    )
    (trial,) = cutape_json(
        "replay", trace, "--all", env={"LD_LIBRARY_PATH": FAKES, "FAKE_IDLE": 1}, timeout=30
    )["trials"]
    assert (trial["remedy"]["what"], trial["remedy"]["gpu_us"] > 0) == (what, True)


@pytest.mark.parametrize(("value", "compute", "notes"), [(0, 68, 1), (0, 77, 1), (1, 68, 0)])
def test_the_variable_that_overrides_tf32_counts(value, compute, notes, tmp_path):
    script = PRODUCT.format(kind="FP32", m=4096, k=4096, compute=compute)
    findings = findings_of(tmp_path, script, FAKE_IDLE=1, NVIDIA_TF32_OVERRIDE=value, timeout=20)
    slow = [each for each in findings if each["rule"] == "slow-call"]
    assert ["NVIDIA_TF32_OVERRIDE is 0" in each["message"] for each in slow] == [True] * notes
