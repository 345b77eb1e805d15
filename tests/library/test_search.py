"""Search by passage: several of one paper, named files, reference lists and odd names."""

from pathlib import Path

import pytest

from research_assistant import ResearchAssistantError
from research_assistant.events import Notice
from research_assistant.workspace import select_matching
from tests.documents.samples import pdf

TERMS = {path.name: path.read_text() for path in (Path(__file__).parent / "files").glob("*/n?.txt")}
FILLER = "Nothing of note happened on the other days of the season. " * 22
REFERENCES = "".join(
    f"{n}. Doe JA, Roe BC, Poe DE. CRISPR screens with CRISPR tools. Cell. {2000 + n};4:1-9.\n"
    for n in range(1, 12)
)


def found(assistant, query, **options):
    return [source.locator for source in assistant.search(query, **options)]


def shown(assistant, query, **arguments):
    return assistant.tools["search_academic"].invoke({"query": query, **arguments})


@pytest.mark.parametrize(
    ("query", "first"),
    [
        *[("C++", 1), ("code in c++", 1), ("C#", 2), ("vitamin C", 3), ("IL-6", 4), ("IL6", 4)],
        *[("il‐6", 4), ("IL10", 5), ("vitamin A deficiency", 6), ("vitamin a", 6)],
        *[("What does vitamin D deficiency cause?", 7), ("T cells", 8), ("B-cells", 9)],
    ],
)
def test_names_with_signs_numbers_and_single_letters(open_library, query, first):
    assert found(open_library(TERMS), query)[0] == f"n{first}.txt"


@pytest.mark.parametrize(
    ("written", "query"),
    [
        *[("IL6", "IL-6"), ("TNF-α", "TNFα"), ("TNFα", "TNF-α"), ("COVID19", "covid-19")],
        *[("Møller", "Moller"), ("Łukasz", "lukasz"), ("Muenzinger", "Münzinger")],
        *[("Dvor\u030ca\u0301k", "Dvořák"), ("Dvorak", "Dvořák"), ("CD4+ cells", "CD4")],
        *[("用C++写的", "C++"), ("C++17", "C++")],
    ],
)
def test_a_name_is_found_however_it_is_written(open_library, written, query):
    (source,) = open_library({"a.txt": f"On {written} today.", "b.txt": "Else."}).search(query)
    assert source.text == f"On {written} today."


def test_one_paper_gives_several_passages_when_they_are_the_best(open_library):
    paper = f"Otters ate 41 crabs. {FILLER}\n\n{FILLER}\n\nOtters ate 17 eels. {FILLER}"
    assistant = open_library({"otters.txt": paper, "other.txt": f"Seals ate. {FILLER}"})

    assert found(assistant, "otters ate") == ["otters.txt", "other.txt"]
    assert found(assistant, "otters ate", k=2, per_document=2) == ["otters.txt"] * 2
    assert all(fact in shown(assistant, "otters ate") for fact in ("41 crabs", "17 eels"))


@pytest.mark.parametrize("heading", ["\nReferences\n", "\n## 7. References\n", "\n\n"])
def test_a_reference_list_ranks_below_the_text(open_library, heading):
    paper = f"We used CRISPR once. {FILLER}\n\n{FILLER}{heading}{REFERENCES}"
    sources = open_library({"a.txt": paper, **TERMS}).search("CRISPR", per_document=5)

    assert sources[0].text.startswith("We used") and "Doe JA" in sources[1].text


def test_an_appendix_after_the_references_is_not_ranked_low(open_library):
    appendix = f"The buffer had CRISPR, more CRISPR and yet more CRISPR. {FILLER}"
    paper = pdf(f"We used CRISPR once. {FILLER}", f"References\n{REFERENCES}", appendix)
    assert open_library({"a.pdf": paper, **TERMS}).search("CRISPR")[0].page == 3


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ("papers/*.md", ["papers/a[1].md"]),
        ("papers/a[1].md", ["papers/a[1].md"]),
        ("*.MD", ["papers/a[1].md", "papers/old/b.md"]),
        ("papers", ["papers/a[1].md", "papers/old/b.md"]),
        (["b.md", Path("c.txt")], ["c.txt", "papers/old/b.md"]),
        ("the River Survey", ["papers/old/b.md"]),
        ([], []),
    ],
)
def test_files_narrow_a_search(open_library, files, expected):
    texts = {"papers/a[1].md": "Otters.", "papers/old/b.md": "# River survey\nOtters."}
    assistant = open_library(texts | {"c.txt": "Otters."})
    assert sorted(found(assistant, "otters", files=files)) == expected


def test_a_glob_may_be_absolute_or_reach_any_depth(folder):
    names = ["a/b/c.pdf", "a/d.pdf", "e.pdf"]
    assert select_matching(names, f"{folder}/a/**/*.pdf", folder) == names[:2]
    assert select_matching(names, "../*.pdf", folder) == []


def test_files_that_name_nothing_are_an_error_and_not_an_empty_result(open_library):
    assistant = open_library({"a.txt": "Otters.", ".hidden.txt": "Otters."})

    assert "Otters." in shown(assistant, "otters", files="a.txt")
    assert shown(assistant, "otters", files=[".hidden.txt"]).startswith("Error: `files` has")
    for bad in ({"files": "b.txt"}, {"files": 3}, {"per_document": 0}):
        with pytest.raises(ResearchAssistantError, match=next(iter(bad))):
            assistant.search("otters", **bad)


def test_what_the_search_passes_over_is_named(open_library, reports):
    assistant = open_library({"a.txt": "Otters.", "old.doc": b"x", "b.png": b"x", "c.db-wal": b""})

    assert "old.doc" in shown(assistant, "otters") and "b.png" not in shown(assistant, "otters")
    assert shown(assistant, "seals").endswith("so not searched: b.png.")
    assistant.index()
    notices = [report.text for report in reports if isinstance(report, Notice)]
    assert "save it as .docx" in notices[0] and "b.png" in notices[1]
    assert list(assistant.library().file) == ["a.txt", "old.doc"]


def test_one_page_can_be_read(open_library):
    assistant = open_library({"a.pdf": pdf("One.", "", "Three. " * 3000), "b.txt": "Text."})

    def read(name="a.pdf", **arguments):
        return assistant.tools["manage_files"].invoke(
            {"action": "read", "filepath": name, **arguments}
        )

    assert read(page=1).startswith("a.pdf, page 1\nOne.") and "Three" not in read(page=1)
    assert "has no text" in read(page=2) and "Keep page=3 with an offset" in read(page=3)
    assert "has 3 pages" in read(page=4) and "has no pages" in read("b.txt", page=2)
    fetch = assistant.tools["fetch_web_page"]
    assert "page 1 of 3" in fetch.invoke({"url_or_filepath": "a.pdf", "page": 1})


def test_a_loose_query_in_a_very_long_table_finds_its_row(open_library, monkeypatch):
    monkeypatch.setattr("research_assistant.tools.find_in_document.MOST_RANKED", 50)
    rows = [f"{n},{'Zürich' if n % 2 else 'Bern'},resting" for n in range(3000)]
    rows[2501] = "2501,Zürich,Dancing"
    tool = open_library({"a.csv": "\n".join(["id,town,state", *rows])}).tools["manage_files"]
    text = tool.invoke({"action": "read", "filepath": "a.csv", "query": "dances in zurich"})

    assert text.splitlines()[2] == "2501,Zürich,Dancing"
