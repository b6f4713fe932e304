"""A file from someone else is refused quickly, or read with its text kept as text."""

import ast
import io
import re
import tarfile

import pytest
from driving import cutape, cutape_json, query
from exporting import check_syntax, export
from scenarios.sharing.tampering import edit, with_hostile_text
from traces.fixtures import NO_GPU, fixture


def archive_of(path, *members):
    with tarfile.open(path, "w:gz") as archive:
        for name, data in members:
            member = tarfile.TarInfo(name)
            if isinstance(data, str):
                member.type, member.linkname = tarfile.SYMTYPE, data
            member.size = 0 if member.issym() else len(data)
            archive.addfile(member, None if member.issym() else io.BytesIO(data))
    return path


def refusal(*arguments):
    result = cutape(*arguments, timeout=20)
    assert result.returncode == 2
    return result.stderr


def test_no_member_of_an_archive_lands_anywhere(tmp_path):
    trace = fixture("tiny_gemm", tmp_path).read_bytes()
    inner = tmp_path / "a" / "b"
    inner.mkdir(parents=True)
    bundle = archive_of(
        tmp_path / "b.tar.gz",
        ("../escaped", b"x"),
        (str(tmp_path / "absolute"), b"x"),
        ("../../trace.db", trace),
    )
    before = sorted(tmp_path.rglob("*"))
    assert cutape("list", bundle, cwd=inner, env={"TMPDIR": inner}).returncode == 0
    assert sorted(tmp_path.rglob("*")) == before
    link = archive_of(tmp_path / "link.tar.gz", ("trace.db", str(tmp_path / "tiny_gemm.db")))
    assert "holds no trace.db" in refusal("list", link)


def test_an_archive_that_swells_or_is_cut_short_is_refused(tmp_path):
    assert "would unpack to more than" in refusal(
        "list", archive_of(tmp_path / "b.tar.gz", ("trace.db", bytes(100 << 20)))
    )
    whole = archive_of(tmp_path / "c.tar.gz", ("trace.db", fixture("tiny_gemm", tmp_path).read_bytes()))
    whole.write_bytes(whole.read_bytes()[:20_000])
    assert "is damaged" in refusal("list", whole)


def test_a_flipped_bit_is_noticed(tmp_path):
    bundle = tmp_path / "b.tar.gz"
    with tarfile.open(bundle, "w:gz", compresslevel=0) as archive:
        archive.add(fixture("tiny_gemm", tmp_path), "trace.db")
    assert cutape("list", bundle).returncode == 0
    bundle.write_bytes(bundle.read_bytes().replace(b"NVIDIA H", b"NVIDIA I", 1))
    assert "checksum does not match" in refusal("list", bundle)


def test_a_summary_cannot_be_multiplied(tmp_path):
    trace = fixture("resnet_infer", tmp_path)
    edit(trace, "UPDATE call SET summary = zeroblob(2000000) WHERE node = (SELECT min(call) FROM outcome)")
    columns = ", ".join(name for _, name, *_ in query(trace, "PRAGMA table_info(outcome)"))
    edit(
        trace,
        f"""INSERT INTO outcome SELECT {columns.replace("status", "other")}
            FROM outcome, (SELECT node AS other FROM call LIMIT 100)
            WHERE call = (SELECT min(call) FROM outcome)""",
    )
    assert "far longer than cutape writes" in refusal("list", trace)


@pytest.mark.parametrize(
    ("stored", "shown"),
    [
        ("python a.py; touch planted", "COMMAND"),
        ("python $(id)", "COMMAND"),
        ("python 'open", "COMMAND"),
        (r"python 'a; b' 'it'\''s'", r"python 'a; b' 'it'\''s'"),
    ],
)
def test_a_suggested_command_holds_only_words(stored, shown, tmp_path):
    trace = edit(fixture("assert_then_gemm", tmp_path), "UPDATE run SET command = ?", stored)
    assert cutape_json("diagnose", trace)["findings"][0]["next"].endswith(f" -- {shown}")


@pytest.mark.parametrize(
    ("sql", "words"),
    [
        ("ALTER TABLE process ADD COLUMN bomb AS (zeroblob(1000000000))", "is not as cutape makes it"),
        ("UPDATE field SET child = node WHERE child IS NOT NULL", "nested too deeply"),
        ("UPDATE field SET bytes = x'ff' WHERE name = 'lda'", "does not match its id"),
        ("DELETE FROM process", "names a process that it lacks"),
        ("UPDATE call SET summary = zeroblob(70000000) WHERE category = 'compute'", "too big"),
    ],
)
def test_a_tampered_trace_is_refused(sql, words, tmp_path):
    assert words in refusal("show", edit(fixture("bad_leading_dimension", tmp_path), sql))


def test_a_library_that_a_trace_names_is_not_loaded(tmp_path):
    planted = tmp_path / "planted" / "libcublas.so.13"
    planted.parent.mkdir()
    planted.write_bytes(b"not a library")
    trace = edit(
        fixture("bad_leading_dimension", tmp_path),
        "UPDATE library SET path = ?, loaded_as = ?",
        str(planted),
        str(planted),
    )
    result = cutape("replay", trace, "--json", env=NO_GPU)
    assert "planted" not in result.stdout + result.stderr
    assert '"library_version": "1' in result.stdout


def test_a_trace_s_text_stays_text(tmp_path):
    trace = with_hostile_text(fixture("tiny_gemm", tmp_path))
    for verb in (["list"], ["show"], ["show", "--process"], ["diagnose"], ["report", "--format", "markdown"]):
        told = cutape(verb[0], trace, *verb[1:])
        assert "\x1b" not in told.stdout + told.stderr
    outside_code = re.sub("`[^`\n]*`", "", re.sub("(?ms)^```text$.*?^```$", "", told.stdout))
    assert "<img" in told.stdout
    assert "<img" not in outside_code
    assert "planted" not in outside_code
    export(trace, tmp_path / "cpp", "--cpu")
    assert "planted" in (tmp_path / "cpp" / "reproducer.cpp").read_text()
    check_syntax([tmp_path / "cpp"])
    export(trace, tmp_path / "torch", "--format", "torch")
    assert "planted" not in ast.unparse(ast.parse((tmp_path / "torch" / "reproducer.py").read_text()))
