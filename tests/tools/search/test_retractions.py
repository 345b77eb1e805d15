"""A retracted paper is flagged to the model and to the user."""

import docx
import pytest

from research_assistant.results import Source
from research_assistant.studies.rows import make_answer_columns
from research_assistant.tools.search.merging import merge
from tests.chat_server import calls, prompt_of, says
from tests.retraction_list import make_row, write_list
from tests.tools.search.services import ARTICLES, FOUND, WORK

IDS = FOUND["/pubmed/entrez/eutils/esearch.fcgi"]
TYPE = "<PublicationTypeList><PublicationType>{}</PublicationType></PublicationTypeList>"
LINK = '<CommentsCorrectionsList><CommentsCorrections RefType="{}"/></CommentsCorrectionsList>'


@pytest.mark.parametrize(
    ("mark", "retracted"),
    [
        (TYPE.format("Retracted Publication"), True),
        (LINK.format("RetractionIn"), True),
        (TYPE.format("Retraction Notice") + LINK.format("RetractionOf"), False),
        (LINK.format("ErratumIn"), False),
    ],
)
def test_pubmed_tells_a_retracted_paper_from_its_notice(using, services, mark, retracted):
    services.reply("pubmed", IDS)
    services.reply("pubmed", ARTICLES.replace("</Article>", f"{mark}</Article>"))
    assert [paper.retracted for paper in using("pubmed").search("bees")] == [retracted, False]


@pytest.mark.parametrize("flag", [True, False, None])
def test_openalex_is_asked_and_its_word_outlasts_a_merge(using, services, flag):
    services.reply("openalex", {"results": [WORK | {"is_retracted": flag}]})
    assert [paper.retracted for paper in using("arxiv", "openalex").search("bees")] == [flag]
    (asked,) = (each for each in services.requests if "openalex" in each.path)
    assert "is_retracted" in asked.fields["select"].split(",")


def test_one_services_retraction_marks_every_passage_of_the_users_copy():
    own = [Source(kind="file", locator="a.pdf", doi="10.1/a", text=text) for text in "12"]
    found = [
        [Source(kind="paper", locator=str(flag), doi="10.1/a", text="", retracted=flag)]
        for flag in (False, True, False)
    ]
    assert [each.retracted for each in merge([own, *found], library_first=True)] == [True, True]


@pytest.mark.parametrize("flag", [True, False])
def test_the_model_and_every_list_of_references_show_it(make, server, services, tmp_path, flag):
    services.reply("openalex", {"results": [WORK | {"is_retracted": flag}]})
    server.script(calls("tools", "search_academic", query="bees"), says("Bees follow bees [1]."))
    settings = {"search": ["openalex"], "allow_hosts": ["127.0.0.1"], "thread": "t"}
    answer = make(**settings).ask("What do bees follow?")
    assert answer.sources[0].retracted is flag

    answer.save(tmp_path / "a.tex")
    assert (tmp_path / "a.bib").read_text().count("note = ") == 1
    shown = [
        prompt_of(server.requests[1]),
        answer.to_markdown(),
        answer.to_bibtex(),
        answer._repr_html_().partition('class="ra-source"')[2].partition("</summary>")[0],
        docx.Document(answer.save(tmp_path / "a.docx")).paragraphs[-1].text,
        (tmp_path / "a.bib").read_text(),
        make_answer_columns(answer)["sources"],
    ]
    assert ["RETRACTED" in text for text in shown] == [flag] * len(shown)


def test_the_list_flags_what_a_service_does_not(make, services, tmp_path):
    services.reply("openalex", {"results": [WORK | {"is_retracted": False}]})
    listed = write_list(tmp_path / "list.csv", make_row(doi=WORK["doi"]))
    assistant = make(search=["openalex"], allow_hosts=["127.0.0.1"], retractions=listed)
    assert assistant.search("bees")[0].retracted is True


def test_the_library_keeps_what_a_look_up_said(make, services, tmp_path):
    services.reply("openalex", {"results": [WORK | {"is_retracted": True}]})
    (papers := tmp_path / "papers").mkdir()
    (papers / "a.html").write_text(
        f'<html><head><meta name="citation_doi" content="{WORK["doi"]}"></head><p>Bees.</p></html>'
    )
    assistant = make(workspace=papers, search=["library", "openalex"], allow_hosts=["127.0.0.1"])
    assert list(assistant.library()["retracted"]) == [True]
    assert assistant.search("bees", files="a.html")[0].retracted is True
