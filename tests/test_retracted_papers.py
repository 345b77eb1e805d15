"""A retracted paper is flagged wherever it is listed or cited, by the list as it is now."""

import json

import pandas as pd
import pytest

from research_assistant import load
from research_assistant.errors import SettingsError
from tests.chat_server import calls, prompt_of, says
from tests.retraction_list import make_row, write_list

PAGE = """<html><head><meta name="citation_title" content="{0}">
<meta name="citation_author" content="Kim, Ann"><meta name="citation_doi" content="{1}"></head>
<body><p>{0} follow their sisters to food, in 40 trials.</p></body></html>"""
CELL = json.dumps({"n": {"value": 40, "quote": "in 40 trials"}})


@pytest.fixture
def papers(tmp_path):
    folder = tmp_path / "papers"
    folder.mkdir()
    for name, doi in {"ants": "10.1000/ants", "bees": "10.1000/BEES", "wasps": ""}.items():
        (folder / f"{name}.html").write_text(PAGE.format(name.title(), doi))
    return folder


@pytest.fixture
def listed(papers):
    return write_list(papers / "list.csv", make_row())


def test_the_library_search_and_reads_follow_a_newer_list(make, papers, listed):
    assistant = make(workspace=papers, retractions=listed)
    assert list(assistant.library()["retracted"]) == [False, True, None]
    found = assistant.search("sisters")
    assert [each.locator for each in found if each.retracted] == ["bees.html"]
    tools = assistant.tools
    for name in ("ants", "bees"):
        shown = [
            tools["search_academic"].invoke({"query": name}),
            tools["manage_files"].invoke({"action": "read", "filepath": f"{name}.html"}),
            tools["fetch_web_page"].invoke({"url_or_filepath": f"{name}.html"}),
        ]
        assert ["RETRACTED" in text for text in shown] == [name == "bees"] * 3

    write_list(listed, make_row("Ants", "10.1000/ants"))
    assert list(assistant.library()["retracted"]) == [True, False, None]


def test_with_no_list_nothing_looks_clean(make, papers):
    assert list(make(workspace=papers).library()["retracted"]) == [None] * 3


MEDLINE = """PMID- 123
TI  - Bees.
PT  - Journal Article

PMID- 124
TI  - Moths.
PT  - Journal Article
PT  - Retracted Publication

PMID- 125
TI  - Flies.
PT  - Journal Article
"""


def test_records_and_their_saved_files_are_flagged(make, papers, listed, tmp_path):
    (papers / "pubmed.nbib").write_text(MEDLINE)
    unlisted = make(workspace=papers).records("pubmed.nbib")
    assert list(unlisted.to_frame()["retracted"]) == [None, True, None]
    records = make(workspace=papers, retractions=listed).records("pubmed.nbib")
    assert list(records.to_frame()["retracted"]) == [True, True, False]
    assert list(pd.read_csv(records.save(tmp_path / "r.csv"))["retracted"]) == [True, True, False]
    saved = [records.save(tmp_path / name).read_text() for name in ("r.ris", "r.bib")]
    assert [text.count("RETRACTED") for text in (*saved, records._repr_html_())] == [2, 2, 2]


def test_a_paper_is_flagged_by_its_record_in_an_export(make, papers):
    record = "TY  - JOUR\nTI  - Ants\nDO  - 10.1000/ants\nM3  - Retracted Publication\nER  - \n"
    (papers / "refs.ris").write_text(record)
    assistant = make(workspace=papers)
    assert assistant.library().set_index("file")["retracted"]["ants.html"] is True
    assert assistant.search("sisters", files="ants.html")[0].retracted is True


def test_each_record_in_the_library_is_flagged_by_itself(make, papers, listed):
    (papers / "pubmed.nbib").write_text(MEDLINE)
    assistant = make(workspace=papers, retractions=listed)
    said = assistant.library().set_index("title")["retracted"]
    assert {t.strip("."): said[t] for t in said.index if t.startswith(("Moths", "Flies"))} == {
        "Moths": True,
        "Flies": False,
    }
    (source,) = assistant.search("moths")
    read = {"action": "read", "filepath": source.locator}
    assert source.retracted and "RETRACTED" in assistant.tools["manage_files"].invoke(read)


def test_a_missing_list_is_refused_at_once(make, papers, monkeypatch):
    monkeypatch.setenv("RESEARCH_ASSISTANT_RETRACTIONS", str(papers / "none.csv"))
    with pytest.raises(SettingsError, match=r"`retractions`.*none\.csv"):
        make()


def test_a_stored_answer_is_flagged_and_cleared_without_asking_again(make, server, papers, listed):
    write_list(listed, make_row("Other", "10.1000/other"))
    server.script(calls("tools", "search_academic", query="bees"), says("In 40 trials [1]."))
    assistant = make(workspace=papers, retractions=listed)
    first = assistant.batch(["How many?"], name="b")
    assert first.answers[0].sources[0].retracted is False
    assert "RETRACTED" not in prompt_of(server.requests[1])

    write_list(listed, make_row())
    for batch in (assistant.batch(["How many?"], name="b"), load("b", first.home)):
        assert "RETRACTED" in batch.answers[0].to_markdown()
        assert "RETRACTED" in batch.answers[0].to_bibtex()
    undone = make_row(nature="Reinstatement", date="1/1/2024")
    newer = write_list(papers.parent / "newer.csv", make_row(), undone)
    resumed = make(workspace=papers, retractions=newer).resume("b")
    assert resumed.answers[0].sources[0].retracted is False
    assert len(server.requests) == 2


def test_a_table_gains_the_flag_from_a_list_that_came_later(make, server, papers, tmp_path):
    server.script(*[says(CELL)] * 3)
    columns = {"n": (int, "Trials")}
    assert "retracted" not in make(workspace=papers).extract(columns, name="t").to_frame()

    listed = write_list(tmp_path / "list.csv", make_row())
    table = make(workspace=papers, retractions=listed).extract(columns, name="t")
    assert len(server.requests) == 3
    for frame in (table.to_frame(), table.evidence(), load("t", table.home).to_frame()):
        assert list(frame["retracted"]) == [False, True, None]
    saved = pd.read_csv(table.save(tmp_path / "t.csv"), dtype=str, keep_default_na=False)
    assert list(saved["retracted"].str.lower()) == ["false", "true", ""]
    assert table._repr_html_().count("RETRACTED") == 1
