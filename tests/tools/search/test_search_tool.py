from dataclasses import replace

import pytest

from research_assistant.tools.search.searcher import Searcher
from research_assistant.tools.search.tool import SearchTool


@pytest.fixture
def ask(context, home):
    def run(query, **limits):
        searcher = Searcher(["library"], context.workspace, home)
        tool = SearchTool(context=replace(context, **limits), searcher=searcher)
        return tool.invoke({"query": query})

    return run


def test_a_passage_is_shown_with_its_file(ask, folder):
    (folder / "bees.txt").write_text("Bees dance.")
    text = ask("dancing")
    assert "bees.txt" in text
    assert text.endswith("\nBees dance.")


@pytest.mark.parametrize("max_chars", [400, 1500, 4000])
def test_results_fit_keep_the_match_and_say_what_is_left(ask, folder, max_chars):
    filler = "Some words stand here. " * 45
    for number in range(8):
        (folder / f"{number}.txt").write_text(f"{filler}Queens lay 2000 eggs. {filler}")
    text = ask("queen egg", max_chars=max_chars)
    assert len(text) <= max_chars
    assert "Queens lay 2000 eggs." in text
    assert "More documents match" in text
    assert "read that page of the file" in text


def test_no_results_and_no_words_are_told_apart(ask):
    assert ask("bees").startswith("No document matches")
    assert ask(" ? ").startswith("Error: `query` has no words")


def test_a_search_that_could_not_run_is_not_an_empty_one(ask, home):
    (home / "index").write_text("in the way")
    assert ask("bees").startswith("Error: The workspace was not searched")


def test_a_row_is_shown_under_its_header_and_other_rows_give_way(ask, folder):
    rows = "".join(f"| Hive {number} | {number} | {number * 7} |\n" for number in range(300))
    table = f"| Colony | Frames | Eggs |\n|---|---|---|\n{rows}| Skep | 4 | 1999 |\n"
    (folder / "hives.md").write_text(f"# Hives\n\n{table}")
    text = ask("skep", max_chars=500)
    assert text.index("| Colony | Frames | Eggs |") < text.index("| Skep | 4 | 1999 |")


def test_a_title_that_is_a_common_word_lifts_no_document(ask, folder):
    (folder / "results.md").write_text("# Results\n\nNothing yet.")
    (folder / "bees.md").write_text("# Hives\n\nOur results on queen bees, and data on queens.")
    assert ask("What results are there on queen bees?").startswith("Hives (bees.md)")
