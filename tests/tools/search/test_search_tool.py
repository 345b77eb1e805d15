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
    assert "read the file" in text


def test_no_results_and_no_words_are_told_apart(ask):
    assert ask("bees").startswith("No document matches")
    assert ask(" ? ").startswith("Error: `query` has no words")


def test_a_search_that_could_not_run_is_not_an_empty_one(ask, home):
    (home / "index").write_text("in the way")
    assert ask("bees").startswith("Error: The workspace was not searched")
