"""A journal can outlive the cutape that wrote it, so format 1 must always fold.

format_1.journal.xz is what `host_failure_job output_shape` left under a bare preload with
CUTAPE_MAX_SIZE=1M and no cutape beside the shim to fold it. It is never made again.
"""

import lzma

import pytest
from driving import TRACES, cutape, cutape_json, function_counts, query
from traces.fixtures import NO_GPU


@pytest.fixture
def trace(tmp_path):
    folder = tmp_path / "job.db.journals"
    folder.mkdir()
    (folder / "node1.1.1.journal").write_bytes(lzma.decompress((TRACES / "format_1.journal.xz").read_bytes()))
    return tmp_path / "job.db"


def test_it_folds_whole(trace):
    report = cutape_json("fold", trace)
    assert (report["processes"], report["calls"], report["failures"], report["gaps"]) == (1, 37, 1, [])
    assert list(trace.parent.iterdir()) == [trace]
    assert function_counts(trace) == {
        "cudnnBackendCreateDescriptor": 5,
        "cudnnBackendSetAttribute": 26,
        "cudnnBackendFinalize": 5,
        "cudnnGetErrorString": 1,
    }
    assert query(trace, "SELECT count(*) FROM event") == [(37,)]
    assert query(trace, "SELECT ending, exit_code FROM process") == [("exited", 1)]
    assert query(trace, "SELECT version FROM libraries WHERE name = 'libcudnn_graph.so.9'") == [("9.19.0",)]


def test_its_failure_keeps_its_id_and_replays(trace):
    shown = cutape_json("show", trace)
    assert (shown["call"], shown["status"]) == ("9445be7f75ea", "CUDNN_STATUS_BAD_PARAM")
    assert "is_valid_spatial_dim" in shown["message"]
    assert shown["stack"][0]["module"].endswith("/host_failure_job")
    assert "as in the job: reproduced" in cutape("replay", trace, env=NO_GPU).stdout
