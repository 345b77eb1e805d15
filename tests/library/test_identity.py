"""Which paper a file is: from a bibliography, from the file, or from a service."""

from dataclasses import replace

import pytest

from research_assistant.library import cache
from research_assistant.testing import tool_call
from tests.documents.samples import pdf
from tests.tools.search.services import Services

TITLE = "Lichen growth on northern granite"
PAPER = pdf(f"{TITLE}\nby A. Munzinger\nLichens grew 3 mm.")
FIELDS = r"""author = {M{\"u}nzinger, Ada and Dvo\v{r}\'{a}k, Ivo}, year = 2019,
  title = {{Lichen} growth on northern granite}, journal = {Moss \& Stone}, doi = {10.1000/a\_1}"""
RIS = f"""TY  - JOUR\r\nAU  - Münzinger, Ada\r\nAU  - Dvořák, Ivo\r\nTI  - {TITLE}\r
T2  - Moss & Stone\r\nPY  - 2019/03/01/\r\nDO  - https://doi.org/10.1000/a_1\r
L1  - file:///home/ada/my%20papers/a%201.pdf\r\nER  - \r\n"""
ROW = [TITLE, "Ada Münzinger; Ivo Dvořák", 2019, "Moss & Stone", "10.1000/a_1"]


def row(assistant, name):
    return list(assistant.library().set_index("file").loc[name])[:5]


@pytest.mark.parametrize(
    "link",
    [
        "Full Text PDF:files/12/a 1.pdf:application/pdf",
        "Snapshot:files/13/x.html:text/html;PDF:files/12/a 1.pdf:application/pdf",
        r"PDF:C\:\\Users\\Ada\\Zotero\\storage\\K3\\a 1.pdf:application/pdf",
        ":files/12/a 1.pdf:PDF",
        "/Users/ada/Zotero/storage/K3/a 1.pdf",
    ],
)
def test_an_entry_names_its_file_as_reference_managers_write_it(open_library, link):
    bib = f"@article{{k, {FIELDS}, file = {{{link}}}}}"
    assistant = open_library({"files/12/a 1.pdf": pdf("Other words."), "refs.bib": bib})
    assert row(assistant, "files/12/a 1.pdf") == ROW


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_ris_file_serves_too(open_library, encoding):
    assistant = open_library({"a 1.pdf": pdf("Other words."), "refs.ris": RIS.encode(encoding)})
    assert row(assistant, "a 1.pdf") == ROW


def test_without_a_link_the_title_or_the_key_ties_an_entry_to_a_paper(open_library):
    files = {"a.pdf": PAPER, "munz19.pdf": pdf("x"), "reply.pdf": pdf(f"A reply to {TITLE}\nNo.")}
    notes = {"notes.md": f"# {TITLE}\nMy thoughts.", "refs.bib": f"@article{{munz19, {FIELDS}}}"}
    library = open_library(files | notes).library()

    papers = library[library.duplicate_of.isna()]
    assert list(papers[papers.year == 2019].file) == ["a.pdf", "munz19.pdf"]


def test_a_name_that_several_attachments_share_is_nobodys(open_library):
    bib = "".join(f"@book{{k{n}, year = 201{n}, file = {{/z/{n}/Full.pdf}}}}\n" for n in (1, 2))
    assert open_library({"Full.pdf": PAPER, "refs.bib": bib}).library().year.isna()[0]


def test_a_correction_reaches_the_search_the_sources_and_bibtex(open_library, folder):
    replies = [tool_call("manage_files", action="read", filepath="a.pdf"), "It grew 3 mm [1]."]
    assistant = open_library({"a.pdf": PAPER}, replies)
    assert assistant.search("lichens")[0].authors == ()
    (folder / "refs.bib").write_text(f"@article{{k, {FIELDS}}}")

    answer = assistant.ask("How much?")
    assert r"author = {Ada Münzinger and Ivo Dvořák}" in answer.to_bibtex()
    assert "Ada Münzinger, Ivo Dvořák (2019)" in answer.to_markdown()
    assert assistant.search("Dvorak 2019")[0].locator == "a.pdf"
    assert assistant.search("mm", files="Münzinger et al. 2019")[0].doi == "10.1000/a_1"
    (folder / "refs.bib").unlink()
    assert assistant.search("lichens")[0].authors == ()


def test_organisations_double_names_and_cut_lists_come_back_as_bibtex(open_library):
    people = "{World Health Organization} and García Márquez, Gabriel and van Dam, Jo and others"
    bib = f"@misc{{a, author = {{{people}}}, title = {{50% of {TITLE}}}, file = {{a.pdf}}}}"
    replies = [tool_call("search_academic", query="lichens grew", files="a.pdf"), "3 mm."]
    written = open_library({"a.pdf": PAPER, "r.bib": bib}, replies).ask("How much?").to_bibtex()

    assert people.replace("van Dam, Jo", "Jo van Dam") in written and r"50\% of Lichen" in written


def test_a_broken_entry_is_named_and_the_others_count(open_library):
    bib = f"@book{{k, year = 1999}}\n@article{{bad, title = {{x\n\n@article{{k, {FIELDS}}}"
    assistant = open_library({"a.pdf": PAPER, "refs.bib": bib})

    assert row(assistant, "a.pdf") == ROW
    assert "line 2" in assistant.library().problem[1]


def test_an_empty_library_has_its_columns(open_library):
    columns = ["file", "title", "authors", "year", "venue", "doi", "pages", "problem"]
    assert list(open_library().library().columns) == [*columns, "duplicate_of", "retracted"]


@pytest.mark.parametrize(
    ("search", "title", "year"),
    [
        (["library", "openalex"], TITLE, 2019),
        (["library", "openalex"], "A cited work", 0),
        (None, TITLE, 0),
    ],
)
def test_only_a_listed_service_fills_gaps_and_only_for_the_same_paper(
    open_library, monkeypatch, search, title, year
):
    read = cache.read_bytes
    monkeypatch.setattr(cache, "read_bytes", lambda *a: replace(read(*a), doi="10.1000/A1"))
    work = {
        "id": "W1",
        "doi": "https://doi.org/10.1000/a1",
        "title": title,
        "publication_year": 2019,
    }
    service = Services()
    service.reply("openalex", {"results": [work]})
    monkeypatch.setenv("RESEARCH_ASSISTANT_OPENALEX_URL", f"{service.url}/openalex")
    try:
        for _ in range(2):
            assistant = open_library({"a.pdf": PAPER}, search=search, allow_hosts=["127.0.0.1"])
            assert assistant.library().year.fillna(0)[0] == year
    finally:
        service.close()
    assert len(service.requests) == bool(search)
