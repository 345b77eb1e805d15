"""The records of exports as items, and the copies of a paper as one."""

import json
import re

import pandas as pd
import pytest

from research_assistant import load
from research_assistant.events import Notice
from research_assistant.testing import tool_call
from tests.chat_server import prompt_of, says
from tests.documents.samples import pdf

TITLE = "Wolves reduce browsing in boreal forests"
FRONT = f"{TITLE}\nAda Kim and Ivo Berg\n2021\nhttps://doi.org/10.1000/wolf"
BODY = (
    f"{FRONT}\nAbstract\nWe enrolled 120 plots.\nBrowsing fell.\nIt fell most near dens.\nSo it is."
)
METHODS = "Methods\nWe counted the twigs of willows."
PAPER = pdf(BODY, METHODS)
COVER = f"University Repository\n{TITLE}\nPlease cite the published version.\nTerms of use apply."
N = {"n": (int, "The number enrolled"), "funder": "Who paid"}


def ris(title, author="Kim, Ada", year=2021, kind="JOUR", **tags):
    tags = {"TY": kind, "TI": title, "AU": author, "PY": year, **tags, "ER": ""}
    return "".join(f"{tag}  - {value}\n" for tag, value in tags.items())


WOLVES = ris(TITLE, DO="10.1000/wolf", T2="Forest Letters", AB="We enrolled 120 plots of willow.")
OTTERS = ris("Otters and kelp", "Ng, Bo", 2019, DO="10.1000/otter", AB="We enrolled 7 reefs.")
PANDAS = ris("大熊猫的栖息地", "王伟", 2020, AB="竹林面积增加。We enrolled 3 groves.")


def list_copies(assistant):
    library = assistant.library().dropna(subset="duplicate_of")
    return dict(zip(library.file, library.duplicate_of, strict=True))


def test_each_record_is_searched_and_listed_as_its_own_paper(open_library):
    assistant = open_library({"a.ris": WOLVES + OTTERS + PANDAS})

    (found,) = assistant.search("kelp reefs")
    assert (found.title, found.authors, found.year) == ("Otters and kelp", ("Bo Ng",), 2019)
    assert (found.locator, found.doi) == ("a.ris#ng2019-bgoj", "10.1000/otter")
    assert assistant.search("竹林")[0].authors == ("王伟",)
    assert list(assistant.library().year) == [2021, 2019, 2020]
    assert len(assistant.search("enrolled", files="*.ris")) == 3
    for name in (found.locator, "Ng 2019"):
        assert [each.year for each in assistant.search("enrolled", files=name)] == [2019]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.bib", "@article{k, title={Otters}, author={Ng, Bo}, year=2019, abstract={Kelp.}}"),
        ("a.nbib", "PMID- 1\nTI  - Otters\nFAU - Ng, Bo\nDP  - 2019 Mar\nAB  - Kelp.\n"),
        ("a.txt", "PMID- 1\nTI  - Otters\nFAU - Ng, Bo\nDP  - 2019 Mar\nAB  - Kelp.\n"),
        ("a.csv", 'Title,Authors,Year,Abstract\nOtters,"Ng, Bo",2019,Kelp.\n'),
        ("a.xlsx", None),
    ],
)
def test_any_export_gives_records_and_data_stays_a_table(open_library, folder, name, text):
    if text is None:
        row = {"Title": "Otters", "Authors": "Ng, Bo", "Year": 2019, "Abstract": "Kelp."}
        pd.DataFrame([row]).to_excel(folder / name, index=False)
    files = {"films.csv": "title,year,gross\nOtters,2019,3\n"} | ({name: text} if text else {})
    assistant = open_library(files)

    record, table = assistant.library().file
    assert record.startswith(f"{name}#ng2019-") and table == "films.csv"
    assert [(each.locator, each.title) for each in assistant.search("kelp")] == [(record, "Otters")]


def test_a_record_that_cannot_be_read_is_named(open_library):
    library = open_library({"a.ris": WOLVES + "TY  - JOUR\nER  - \n" + OTTERS}).library()
    assert len(library) == 3 and "line 9" in library.set_index("file").problem["a.ris"]


def test_records_come_and_go_with_their_export(open_library, folder):
    assistant = open_library({"a.ris": WOLVES + OTTERS})
    name = assistant.search("kelp")[0].locator
    (folder / "a.ris").write_text(PANDAS + OTTERS, encoding="utf-8")
    assert not assistant.search("wolves") and assistant.search("kelp")[0].locator == name
    (folder / "a.ris").unlink()
    assert not assistant.search("kelp") and assistant.library().empty


def test_records_are_read_and_cited_apart_as_abstracts(open_library):
    files = {"a.ris": WOLVES + OTTERS}
    otters = open_library(files).search("kelp")[0].locator
    replies = [
        tool_call("search_academic", query="wolves plots"),
        tool_call("manage_files", action="read", filepath=otters),
        tool_call("manage_files", action="read", filepath="a.ris"),
        "Kim enrolled 120 plots [1]. Ng enrolled 7 reefs [2].",
    ]
    answer = open_library(files, replies).ask("How many?")

    assert "abstract only" in answer.steps[0].observation and "TY  -" in answer.steps[2].observation
    assert answer.to_markdown().count("(abstract only)") == 2
    assert re.findall(r"@\w+\{(\w+)", answer.to_bibtex())[:2] == ["kim2021wolves", "ng2019otters"]
    assert list(answer.origin.files) == ["a.ris"]


@pytest.mark.parametrize(
    ("record", "year"),
    [
        (ris(TITLE, T2="Forest Letters"), 2021),
        (ris(TITLE, "Kim A", T2="Forest Letters"), 2021),
        (ris(TITLE, "Roy, Eve", T2="Forest Letters"), 0),
        (ris(TITLE, year=2018, T2="Forest Letters"), 0),
        (ris(TITLE, kind="CONF", T2="Ecology Days"), 0),
        (ris(TITLE, T2="Annual Meeting of Ecologists", DO="10.1000/talk"), 0),
        (ris(TITLE, T2="Forest Letters", IS="Suppl 2"), 0),
        (ris(TITLE, T2="Forest Letters") + ris(TITLE, T2="Tundra"), 0),
    ],
)
def test_a_title_alone_gives_a_pdf_nothing(open_library, record, year):
    paper = pdf(f"{TITLE}\nAda Kim and Ivo Berg\nWe counted twigs in 2021.")
    assistant = open_library({"a.pdf": paper, "r.ris": record})
    row = assistant.library().iloc[0]

    assert (row.venue, row.doi) == ("Forest Letters" if year else "", "")
    assert list(list_copies(assistant).values()) == ["a.pdf"] * bool(year)


@pytest.mark.parametrize(
    ("other", "is_copy"),
    [
        (PAPER, True),
        (pdf(COVER, BODY, METHODS), True),
        (pdf(f"{BODY}\nDownloaded from x.org by guest", f"{METHODS}\nDownloaded by guest"), True),
        (pdf(f"Leeds Library, 10.2.3.4, 2024-03-01\n{BODY}", METHODS), True),
        (pdf(BODY.replace("120", "125"), METHODS), False),
        (pdf(BODY, METHODS, "Appendix\nMore twigs."), False),
        (pdf(f"Supplementary material\n{FRONT}\nTable S1."), False),
        (pdf(f"Erratum\n{FRONT}\nIt was 125 plots.", BODY, METHODS), False),
    ],
    ids=["bytes", "cover", "stamp", "address", "figure", "longer", "supplement", "erratum"],
)
def test_a_second_download_is_a_copy_and_another_version_is_not(open_library, other, is_copy):
    assistant = open_library({"kim.pdf": PAPER, "kim (1).pdf": other})

    assert list_copies(assistant) == ({"kim (1).pdf": "kim.pdf"} if is_copy else {})
    assert len(assistant.search("wolves")) == (1 if is_copy else 2)


def test_two_covers_hide_one_paper(open_library):
    covers = {"a.pdf": COVER, "b.pdf": f"{TITLE}\nTo cite this article: Kim."}
    assistant = open_library({name: pdf(cover, BODY, METHODS) for name, cover in covers.items()})
    assert len(list_copies(assistant)) == 1


def test_a_copy_can_be_named_and_comes_forward(open_library, folder):
    assistant = open_library({"a.pdf": PAPER, "old/a.pdf": PAPER, "r.ris": WOLVES})

    def find(**narrowed):
        return [each.locator.partition("#")[0] for each in assistant.search("wolves", **narrowed)]

    assert find() == find(files="*.pdf") == ["a.pdf"]
    assert find(files="old/a.pdf") == ["old/a.pdf"] and find(files="r.ris") == ["r.ris"]
    (folder / "a.pdf").unlink()
    assert find() == ["old/a.pdf"]
    (folder / "old/a.pdf").unlink()
    assert find() == ["r.ris"]


def test_a_supplement_does_not_stand_for_the_record(open_library):
    supplement = pdf(f"Supplementary material\n{FRONT}\nTable S1.")
    assert not list_copies(open_library({"s.pdf": supplement, "r.ris": WOLVES}))


@pytest.mark.parametrize(
    ("other", "is_copy"),
    [
        (ris(TITLE.upper(), DO="10.1000/WOLF"), True),
        (ris(TITLE, "Kim A", T2="Forest Lett."), True),
        (ris(TITLE, T2="Ecology Congress"), False),
        (ris(TITLE, DO="10.1000/other"), False),
        (ris("Another talk at that meeting", DO="10.1000/wolf"), False),
    ],
)
def test_two_exports_hold_one_paper(open_library, other, is_copy):
    copies = list_copies(open_library({"a.ris": other, "b.ris": WOLVES}))
    assert [(a[:5], b[:5]) for a, b in copies.items()] == [("a.ris", "b.ris")] * is_copy


@pytest.fixture
def root(tmp_path):
    (path := tmp_path.resolve() / "review").mkdir()
    return path


def read(request):
    found = re.search(r"We enrolled (\d+)", prompt_of(request))
    return says(json.dumps({"n": found and {"value": found[1], "quote": found[0]}, "funder": None}))


def test_extraction_has_a_row_a_record_and_asks_only_for_what_changed(make, server, root):
    server.otherwise = read
    (root / "a.ris").write_text(WOLVES + OTTERS)
    assistant = make(workspace=root)
    table = assistant.extract(N, "a.ris", name="t")
    assert list(table.to_frame().n) == [120, 7]
    assert "Only the abstract was read" in table.evidence().note[1]

    (root / "a.ris").write_text(PANDAS + OTTERS.replace("7", "8") + WOLVES, encoding="utf-8")
    frame = assistant.extract(N, name="t").to_frame()
    assert list(frame.n) == [3, 8, 120] and len(server.requests) == 4
    assert list(frame.file[:0:-1]) == list(table.to_frame().file)
    assert list(assistant.extract(N, frame.file[1], name="t").to_frame().n) == [8]


def test_extraction_reads_a_paper_once_and_names_its_copies(make, server, root):
    server.otherwise, reports = read, []
    for name in ("a.pdf", "b.pdf"):
        (root / name).write_bytes(PAPER)
    (root / "r.ris").write_text(WOLVES + OTTERS)
    assistant = make(workspace=root, listener=reports.append)
    table = assistant.extract(N, "*", name="t")

    assert list(table.to_frame().n) == [120, 7] and list(table.copies.values()) == ["a.pdf"] * 2
    assert any("b.pdf (a copy of a.pdf)" in r.text for r in reports if isinstance(r, Notice))
    assert load("t", table.home).copies == assistant.resume("t").copies == table.copies
    assert list(assistant.extract(N, "b.pdf").to_frame().file) == ["b.pdf"]
    assert list(assistant.extract(N).to_frame().file) == ["a.pdf"]


@pytest.mark.parametrize(("files", "years"), [(None, {2019, 2021}), ("b.ris", {2019})])
def test_a_report_cites_the_records_that_it_was_given(make, server, root, files, years):
    (root / "a.ris").write_text(WOLVES)
    (root / "b.ris").write_text(OTTERS)
    outline = {"sections": [{"heading": "Size", "question": "How many were enrolled?"}]}
    server.script(says(json.dumps(outline)))
    server.otherwise = lambda request: says("Sites were enrolled [1][2].")
    report = make(workspace=root, verify="off").report("enrolled", files)

    assert {source.year for source in report.sources} == years
    assert "Documents not used" not in report.text
