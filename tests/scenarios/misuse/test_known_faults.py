"""Each row of known_faults.json, with a call that meets its conditions and calls that miss by one."""

import contextlib
import json
import re
import sqlite3

import pytest
from driving import ROOT, cutape_json
from scenarios.misuse.scripts import record_script
from scenarios.round_trip.fake_job import job
from traces.fixtures import fixture

ROWS = json.loads((ROOT / "tools/diagnose/known_faults.json").read_text())

# The numbers are those of cudnn_graph.h. An attribute is its name, its type and its values.
ATTENTION = """
def finished(kind, *attributes):
    descriptor = ctypes.c_void_p()
    cudnn.cudnnBackendCreateDescriptor(kind, ctypes.byref(descriptor))
    for name, element, *values in attributes:
        array = struct.pack(f"{len(values)}q", *values)
        cudnn.cudnnBackendSetAttribute(descriptor, name, element, ctypes.c_int64(len(values)), array)
    assert cudnn.cudnnBackendFinalize(descriptor) == 0
    return descriptor.value

def tensor(uid, kind, heads, rows, width, step=1):
    strides = (step * each for each in (heads * rows * width, rows * width, width))
    layout = (902, 3, 1, heads, rows, width), (903, 3, *strides, 1)
    return finished(17, (900, 3, 16), (901, 1, kind), *layout, (906, 3, uid))

def attention(
    backward=1, kind=9, queries=64, keys=64, heads=2, qk=64, vo=64, step=1, lengths=0, captured=0, bias=0
):
    q, o = ((kind, 8, queries, width) for width in (qk, vo))
    k, v = ((kind, heads, keys, width) for width in (qk, vo))
    shapes = dict(enumerate((q, k, v, o, (0, 8, queries, 1, step)), 2851 if backward else 2800))
    if backward:
        shapes.update({2859: q, 2860: k, 2861: v, 2862: o})
    if bias:
        shapes[2875] = (kind, 8, queries, keys)
    if lengths:
        shapes.update(dict.fromkeys((2857, 2858), (4, 1, 1, 1)))
    node = finished(43 if backward else 41, *((uid, 15, tensor(uid, *each)) for uid, each in shapes.items()))
    engine = finished(2, (1300, 15, finished(15, (800, 0, DNN.value), (801, 15, node))), (1301, 3, 0))
    plan = finished(5, (400, 0, DNN.value), (401, 15, finished(3, (300, 15, engine))))
    pack = finished(16, (1000, 3, *shapes), (1001, 6, *(memory(1 << 20) for _ in shapes)))
    capturing(captured)
    assert cudnn.cudnnBackendExecute(DNN, pointer(plan), pointer(pack)) == 0
    capturing(False)
"""
NUMBERS = {"DATA_HALF": 2, "DATA_E4M3": 12, "FP32": 0, "FP16": 2, "INT8": 3, "INT32": 10, "COMPUTE_32I": 72}
NUMBERS |= {"E4M3": 28, "E5M2": 29, "E2M1": 33, "COL": 0, "ROW": 1, "S64": 35, "S256": 37, "S768": 38}
NUMBERS |= {"DEFAULT": 1, "RELU": 2, "BIAS": 4, "RELU_BIAS": 6, "GELU_BIAS": 36, "BGRADA": 256, "BGRADB": 512}
NUMBERS |= {"DRELU": 136, "DRELU_BGRAD": 152, "DGELU": 192, "DGELU_BGRAD": 208}

# Words of a row's symptom or source: a call that meets the row | changes that still meet it
#     changes that each break one condition
TABLE = """
request 628: keys=64 | keys=192 | kind=DATA_HALF
    keys=128 | keys=96 | backward=0 | kind=DATA_E4M3
dK and dV: queries=1
    queries=2 | backward=0 | kind=DATA_E4M3
release 1.16.0: keys=80 captured=1 | bias=1
    keys=128 | captured=0 | lengths=1 | backward=0 | kind=DATA_E4M3
request 304: step=2
    step=1 | backward=0
193893: backward=0 queries=1 heads=4
    heads=8 | queries=2 | backward=1
release 1.14.1: qk=192 vo=256 | qk=256 vo=192
    qk=128 | vo=128 | qk=256 | backward=0 | kind=DATA_E4M3
5807900: algo_id=66
    algo_id=21 | k=0
CUB-9572: algo_id=66 k=1 Ald=1073741824 | Ald=8 Bld=1073741824 | Ald=8 Dld=1073741824
    Ald=1073741823 | Atype=E4M3 | algo_id=21
CUB-9627: algo_id=66 Atype=E4M3 Btype=E4M3 c_scale=device | Atype=E5M2
    algo_id=21 | Atype=FP16 | beta=0 | c_scale=null
6580689: algo_id=66 stages=S64 split_k=2 k=129 | split_k=3 k=386
    k=128 | k=131 | split_k=1 | stages=S256 | algo_id=21
6059292: algo_id=66 Atype=E2M1 Btype=E2M1 Dtype=E2M1 d_scale=device
    algo_id=21 | Atype=E4M3 | Dtype=FP16 | d_scale=null
CUB-10573: algo_id=66 Atype=E2M1 Btype=E2M1 stages=S768
    algo_id=21 | Atype=E4M3 | stages=S256
CUB-9577: Atype=E2M1 Btype=E2M1 m=96
    m=128 | Atype=E4M3
5845724: Cld=0
    Cld=8 | beta=0
CUB-10066: Atype=INT8 Btype=INT8 compute=COMPUTE_32I scale_type=INT32 epilogue=RELU
    epilogue=DEFAULT | scale_type=FP32 | Atype=FP16
5104822: epilogue=BIAS bias=device n=1 | m=1 n=6
    n=2 | n=2 k=1 | epilogue=RELU_BIAS
5113092: m=65536 n=1 k=32769 | m=1 n=65536 | m=8 k=3 Ald=1073741824
    k=32768 | n=2
4910924: epilogue=BGRADA bias=device Corder=ROW Dorder=ROW | epilogue=BGRADB
    Corder=COL Dorder=COL | epilogue=BIAS
4640468: Atype=E4M3 Btype=E5M2 Corder=ROW Dorder=ROW | Atype=E5M2 Btype=E4M3
    Btype=E4M3 | Corder=COL Dorder=COL
release 12.2: epilogue=RELU_BIAS bias=device bias_stride=8 batch=2 | epilogue=GELU_BIAS
    batch=1 | epilogue=BIAS | bias_stride=0
past the workspace: epilogue=DRELU_BGRAD bias=device aux=device aux_ld=128 k=1 | epilogue=DGELU_BGRAD
    k=2 | epilogue=DRELU
GPU, the CUDA 12 release notes, cuBLAS, release: epilogue=DRELU k=1 algo=null workspace_size=0
    k=2 | epilogue=DRELU_BGRAD | workspace_size=4096
"""
CASES = {
    words: (hits.split(" | "), misses.split(" | "))
    for words, hits, misses in re.findall(r"(.+): (.+)\n +(.+)", TABLE)
}


def row_of(words):
    (row,) = (row for row in ROWS if words in f"{row['symptom']}, {row['source']}")
    return row


def product(m=8, n=6, k=4, batch=1, **options):
    """A request to round_trip_job, whose matrices are packed unless the options say otherwise."""
    for name, rows, columns in [("A", m, k), ("B", k, n), ("C", m, n), ("D", m, n)]:
        layout = {"rows": rows, "cols": columns, "ld": rows, "batch": batch, "stride": rows * columns}
        options = {name + key: value for key, value in layout.items()} | options
    return " ".join(["lt_matmul", *(f"{name}={value}" for name, value in options.items())])


def recorded(folder, row, call):
    """A trace of one call, in which the last value of an option counts."""
    folder.mkdir()
    pairs = (word.split("=") for word in call.split())
    options = {name: int(value) if value.isdigit() else NUMBERS.get(value, value) for name, value in pairs}
    if row["library"] == "cuDNN":
        return record_script(folder, f"{ATTENTION}\nattention(**{options})")[0]
    # Left to itself, the fake refuses a leading dimension of 0, and a matrix that leaves its buffer.
    return job(folder, product(**options), FAKE_FAULT="cublasLtMatmul=0", FAKE_IDLE=1).trace


def noted(trace, row, release=None, gpu=None):
    """Whether the row gets a note on that release and GPU, which by default are its first."""
    major, minor = (gpu or [*row["gpus"], "8.6"][0]).split(".")
    release = release or row["releases"][0][0]
    findings = known_faults(
        trace,
        f"UPDATE library SET version = '{release}' WHERE name LIKE 'lib{row['library']}%'",
        f"UPDATE gpu SET major = {major}, minor = {minor}",
    )
    assert {each["severity"] for each in findings} <= {"note"}
    source = f"source: {row['source']}"
    return any(source in each["evidence"] and row["symptom"] in each["message"] for each in findings)


def known_faults(trace, *changes):
    with contextlib.closing(sqlite3.connect(trace)) as database, database:
        for change in changes:
            database.execute(change)
    return [each for each in cutape_json("diagnose", trace)["findings"] if each["rule"] == "known-fault"]


def test_every_row_has_a_case():
    assert [row_of(words) for words in CASES] == ROWS


@pytest.mark.parametrize("words", CASES)
def test_a_call_that_meets_a_row_is_noted_on_its_releases_and_gpus(words, tmp_path):
    row, ((call, *variants), _) = row_of(words), CASES[words]
    trace = recorded(tmp_path / "call", row, call)
    for first, first_without in row["releases"]:
        assert (noted(trace, row, first), noted(trace, row, first_without)) == (True, False), first
    assert [gpu for gpu in row["gpus"] if not noted(trace, row, gpu=gpu)] == []
    assert noted(trace, row, gpu="8.9") == (not row["gpus"])
    for number, variant in enumerate(variants):
        assert noted(recorded(tmp_path / str(number), row, f"{call} {variant}"), row), variant


@pytest.mark.parametrize("words", CASES)
def test_calls_that_miss_one_condition_get_no_note(words, tmp_path):
    row, ((call, *_), misses) = row_of(words), CASES[words]
    for number, miss in enumerate(misses):
        assert not noted(recorded(tmp_path / str(number), row, f"{call} {miss}"), row), miss


def test_a_fault_on_the_gpu_is_a_symptom(tmp_path):
    request = product(algo_id=66, k=1, Ald=1 << 30)
    trace = job(tmp_path, request, FAKE_FAULT="cublasLtMatmul=13", FAKE_IDLE=1).trace
    changes = "UPDATE library SET version = '13.1.0'", "UPDATE gpu SET major = 9, minor = 0"
    assert [each["severity"] for each in known_faults(trace, *changes)] == ["error"]


def test_the_end_of_the_fault_in_the_job_s_own_series_is_named(tmp_path):
    trace = recorded(tmp_path / "call", row_of("5807900"), "algo_id=66")
    (finding,) = known_faults(
        trace, "UPDATE library SET version = '12.8.4'", "UPDATE gpu SET major = 10, minor = 0"
    )
    assert finding["next"].endswith("13.3.0, and does not list 12.8.5 as having it")
    trace = recorded(tmp_path / "one series", row_of("6059292"), CASES["6059292"][0][0])
    changes = "UPDATE library SET version = '13.4.0'", "UPDATE gpu SET major = 10, minor = 0"
    assert "its source names a fix in 13.4.1" in [each["next"] for each in known_faults(trace, *changes)]


def test_a_capture_after_a_warm_up_counts(tmp_path):
    trace, _ = record_script(tmp_path, f"{ATTENTION}\nattention(keys=80)\nattention(keys=80, captured=1)")
    assert noted(trace, row_of("release 1.16.0"))


def test_a_symptom_without_its_tensors_is_not_denied(tmp_path):
    bundle = tmp_path / "fault.tar.gz"
    cutape_json("bundle", fixture("attention_backward_nan", tmp_path), "--cpu", "-o", bundle)
    (finding,) = (
        each for each in cutape_json("diagnose", bundle)["findings"] if each["rule"] == "known-fault"
    )
    assert (finding["severity"], "shows, but the reference has not" in finding["message"]) == ("note", True)


def test_the_attention_fault_is_known_and_its_symptom_shows(tmp_path):
    (finding,) = known_faults(fixture("attention_backward_nan", tmp_path))
    assert (finding["severity"], "NaN in dQ" in finding["message"], finding["next"]) == (
        "error",
        True,
        "its source names a fix in 9.26.0",
    )


def test_without_its_symptom_it_is_a_note(tmp_path):
    (finding,) = known_faults(fixture("attention_backward_nan", tmp_path), "DELETE FROM event")
    assert (finding["severity"], "Nothing shows that it struck" in finding["message"]) == ("note", True)


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("attention_backward_nan", ["UPDATE library SET version = '9.26.0' WHERE name LIKE 'libcudnn%'"]),
        ("attention_backward_nan", ["UPDATE gpu SET major = 10"]),
        ("attention_train", []),
    ],
    ids=["fixed release", "other GPU", "other keys"],
)
def test_near_misses_get_nothing(name, changes, tmp_path):
    assert known_faults(fixture(name, tmp_path), *changes) == []


def test_every_row_uses_tests_that_exist():
    known = {
        "is",
        *re.findall(r'test_ == "(.*?)"', (ROOT / "tools/diagnose/rules/known_fault.cpp").read_text()),
    }
    assert len(ROWS) >= 20
    assert {test for row in ROWS for _, test, _ in row["conditions"]} <= known
    assert all({"library", "releases", "fixed", "gpus", "symptom", "source"} <= row.keys() for row in ROWS)
