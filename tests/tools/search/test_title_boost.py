import pytest

from research_assistant.tools.search.searcher import Searcher
from research_assistant.workspace import Workspace

FILLER = {f"other{n}.txt": "Unrelated words about gardens." for n in range(8)}


@pytest.fixture
def ranking(folder, home):
    def search(files, query, k=10):
        for name, text in (files | FILLER).items():
            (folder / name).write_text(text, encoding="utf-8")
        found = Searcher(["library"], Workspace(folder), home).search(query, k)
        return [source.locator for source in found]

    return search


@pytest.mark.parametrize(
    ("mention", "heading", "second"),
    [
        ("the Delta Probe", "# Delta probe", "b.md"),
        ("the Delta probe", "# Delta probe (2019 model)", "b.md"),
        ("the device in b.md", "", "b.md"),
        ("一台深水探头测得", "# 深水探头", "b.md"),
        ("the Delta probes", "# Delta probe", "c.md"),
        ("another device", "# Delta probe", "c.md"),
    ],
)
def test_a_document_that_the_best_result_names_comes_next(ranking, mention, heading, second):
    files = {
        "a.md": f"The fjord salinity sensor was {mention}.",
        "b.md": f"{heading}\n\nThis sensor is accurate to 0.2 units, and was bought second-hand.",
        "c.md": "Salinity of the fjord, in general.",
    }
    assert ranking(files, "fjord salinity sensor", k=2) == ["a.md", second]


def test_documents_that_the_query_names_come_first_and_the_best_match_is_third(ranking):
    long = "It went on for a good many weeks in the rain. " * 30
    files = {
        "north.md": f"# North trial\n\n{long}",
        "south.md": f"# South trial\n\n{long}",
        "west.md": f"# West trial\n\n{long}{long}",
        "cost.md": "Which trial cost more money: north, south or west?",
    }
    found = ranking(files, "Which cost more money: North trial, South trial or West trial?")
    assert (set(found[:2]), found[2:]) == ({"north.md", "south.md"}, ["cost.md", "west.md"])


def test_a_name_inside_a_longer_one_is_not_meant(ranking):
    files = {
        "a.md": "# Harbour survey\n\nDepths of the harbour survey.",
        "b.md": "# Survey\n\nA word with several meanings, none of them of interest here.",
        "c.md": "Depths of the harbour.",
    }
    assert ranking(files, "depths in the harbour survey") == ["a.md", "c.md", "b.md"]
