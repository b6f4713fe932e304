"""The table in the docs is the one that the command prints."""

from driving import ROOT, cutape


def table(text):
    return [line for line in text.splitlines() if line.startswith("|")]


def test_the_page_is_current():
    printed = table(cutape("coverage").stdout)
    assert len(printed) > 2
    assert table((ROOT / "docs" / "coverage.md").read_text()) == printed, "paste in `cutape coverage`"
