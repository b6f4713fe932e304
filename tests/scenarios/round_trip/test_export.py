"""An exported program makes the job's call, and shows the faults that are planted in the fake libraries."""

import contextlib
import sqlite3

import pytest
from driving import cutape
from exporting import build_export, check_syntax, export
from fake_job import FAKES, job, on_fakes
from job_variants import CASES

LIBRARIES = [
    FAKES / f"lib{name}" for name in ("cudnn.so.9", "cublas.so.13", "cublasLt.so.13", "cudart.so.13")
]
FLOATS = "Atype=0 Btype=0 Ctype=0 Dtype=0"
REQUESTS = [(case.name, case.function) for case in CASES] + [
    ("sgemm pointer_mode=1 C=managed+4  B=@A", "cublasSgemm_v2"),
    ("sgemm A=pinned C=pinned", "cublasSgemm_v2"),
    (f"lt_matmul {FLOATS} D=@C algo=null", "cublasLtMatmul"),
    ("graph heuristic=2 workspace=null", "cudnnBackendExecute"),
]


def built(original, function, *arguments, **variables):
    folder = original.trace.parent / "export"
    export(
        original.trace,
        folder,
        original.call(function),
        *arguments,
        env={"LD_LIBRARY_PATH": FAKES, **variables},
    )
    return build_export(folder, LIBRARIES)


@pytest.mark.parametrize(("request_text", "function"), REQUESTS)
def test_the_library_receives_what_the_job_gave_it(request_text, function, tmp_path):
    original = job(tmp_path, request_text)
    again = on_fakes(tmp_path, built(original, function), recorded=True)
    assert f"{function}: expected success, actual" in again.stdout
    assert again.call(function) == original.call(function)
    assert again.received(function) == original.received(function)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_the_export_of_every_variant_compiles(case, tmp_path):
    original = job(tmp_path, *case.distinct())
    calls = list(original.counts(case.function))
    assert len(calls) == len(case.distinct())
    for call in calls:
        export(original.trace, tmp_path / call, call, "--cpu")
    check_syntax([tmp_path / call for call in calls])


@pytest.mark.parametrize(
    ("request_text", "function"),
    [("sgemm", "cublasSgemm_v2"), ("graph fused=0", "cudnnBackendExecute")],
)
def test_it_exits_with_1_when_a_fault_shows(request_text, function, tmp_path):
    original = job(tmp_path, request_text)
    program = built(original, function, "--timeout", "2", "--repeat", "2", FAKE_FAULT=f"{function}=wrong")
    healthy = on_fakes(tmp_path, program, recorded=False)
    assert (healthy.exit_code, healthy.stdout.splitlines()[-1]) == (0, "no fault shows")
    for fault, words in [
        ("wrong", "<- wrong"),
        ("nan", "NaN or Inf in"),
        ("overrun", "bytes written after"),
        ("crash", "a crash"),
        ("hang", "a hang"),
        ("13", "expected success, actual"),
    ]:
        faulty = on_fakes(tmp_path, program, recorded=False, FAKE_FAULT=f"{function}={fault}")
        assert faulty.exit_code == 1, fault
        assert words in faulty.stdout


@pytest.mark.parametrize(
    ("release", "versions"),
    [("9.14.0", ["cuDNN 91900", "the job had 91400"]), ("9.19.0", ["cuDNN 91900"])],
    ids=["another release", "the job's release"],
)
def test_a_plan_that_cannot_be_built_is_no_fault(release, versions, tmp_path):
    original = job(tmp_path, "graph engine=7")
    with contextlib.closing(sqlite3.connect(original.trace)) as database, database:
        database.execute("UPDATE library SET version = ? WHERE name LIKE 'libcudnn%'", [release])
    program = built(original, "cudnnBackendExecute")
    assert on_fakes(tmp_path, program, recorded=False).exit_code == 0
    refused = on_fakes(tmp_path, program, recorded=False, FAKE_UNSUPPORTED_ENGINE=7)
    *printed, _ = refused.stdout.splitlines()
    assert (refused.exit_code, printed) == (3, versions)
    assert refused.received("cudnnBackendExecute") == []
    broken = on_fakes(tmp_path, program, recorded=False, FAKE_FAULT="cudnnBackendFinalize=4000")
    assert broken.exit_code == (1 if release == "9.19.0" else 3)


@pytest.mark.parametrize(("in_job", "code"), [("", 3), ("cublasSgemm_v2=13", 3), ("cublasSgemm_v2=15", 1)])
def test_a_declined_call_is_a_fault_only_if_the_job_s_was_declined(in_job, code, tmp_path):
    program = built(job(tmp_path, "sgemm", FAKE_FAULT=in_job), "cublasSgemm_v2")
    assert on_fakes(tmp_path, program, recorded=False, FAKE_FAULT="cublasSgemm_v2=15").exit_code == code


def test_recorded_tensors_come_from_files_beside_it(tmp_path):
    original = job(tmp_path, "sgemm A_holds=1,-2,0.25 B_holds=3,0.5,-1,7,2 C_holds=5", CUTAPE_CAPTURE="*")
    program = built(original, "cublasSgemm_v2")
    assert on_fakes(tmp_path, program, recorded=False).exit_code == 0
    data = program.with_name("A.bin")
    data.write_bytes(bytes(len(data.read_bytes())))
    assert on_fakes(tmp_path, program, recorded=False).exit_code == 1
    data.unlink()
    assert on_fakes(tmp_path, program, recorded=False).exit_code == 3


@pytest.mark.parametrize(
    ("request_text", "allowed"),
    [
        ("sgemm", False),
        ("sgemm math=3", True),
        ("sgemm math=16", False),
        ("sgemm math=19", True),
        ("gemm_ex Atype=0 Btype=0 Ctype=0 algo=99", False),
        ("gemm_ex Atype=0 Btype=0 Ctype=0 compute=77", True),
        (f"lt_matmul {FLOATS}", False),
        (f"lt_matmul {FLOATS} compute=77", True),
        ("conv_forward", True),
        ("conv_forward math=3", False),
    ],
)
def test_the_torch_form_allows_tf32_where_the_job_did(request_text, allowed, tmp_path):
    export(job(tmp_path, request_text).trace, tmp_path / "out", "--format", "torch")
    assert f"matmul.allow_tf32 = {allowed}\n" in (tmp_path / "out" / "reproducer.py").read_text()


def test_a_folder_with_files_in_it_is_left_alone(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "mine").touch()
    refused = cutape("export", job(tmp_path, "sgemm").trace, "-o", tmp_path / "out")
    assert (refused.returncode, [path.name for path in (tmp_path / "out").iterdir()]) == (2, ["mine"])
