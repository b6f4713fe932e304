"""Includes follow the dependency direction of docs/architecture.md."""

import re

import pytest
from driving import ROOT

MAY_USE = {"schema": [], "interpose": ["schema"], "replay": ["schema"], "tools": ["schema", "replay"]}


def includes(folder):
    sources = [path for path in (ROOT / folder).rglob("*") if path.suffix in (".cpp", ".hpp")]
    assert sources
    return {
        (str(path.relative_to(ROOT)), name)
        for path in sources
        for name in re.findall(r'(?m)^#include [<"](.*)[>"]', path.read_text())
    }


@pytest.mark.parametrize("layer", MAY_USE)
def test_a_layer_uses_only_those_below_it(layer):
    forbidden = tuple(f"{other}/" for other in [*MAY_USE, "tests"] if other not in (layer, *MAY_USE[layer]))
    assert [pair for pair in includes(layer) if pair[1].startswith(forbidden)] == []


def test_only_the_verbs_know_the_command_line_and_only_the_store_knows_sqlite():
    for path, name in set().union(*map(includes, MAY_USE)):
        assert not name.startswith("tools/cli/") or path.startswith("tools/cli/"), path
        assert name not in ("sqlite3.h", "archive.h") or path.startswith("schema/store/"), path
        assert not name.startswith("schema/store/") or not path.startswith("interpose/"), path
