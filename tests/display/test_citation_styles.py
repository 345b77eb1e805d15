"""A bibliography that can be submitted: the user's own details, a paper once, in any style."""

import sys
from dataclasses import replace

import docx
import pytest
from lxml import html

from research_assistant import ResearchAssistantError
from research_assistant.results import Source
from tests.chat_server import calls, says
from tests.display.examples import ROWS, claim, hostile, plain
from tests.documents.samples import pdf

KIM = Source(
    number=3,
    kind="file",
    locator="kim.pdf",
    page=7,
    text="",
    title="Wolves <b>walk</b>",
    authors=("Ada B. Kim", "Jan van der Berg"),
    year=2021,
    venue="Ecology",
    volume="12",
    issue="3",
    pages="101-109",
    doi="10.1000/a",
    key="Kim:21",
)
BEARS = replace(KIM, number=2, locator="b.pdf", title="Bears", doi="10.1000/b", retracted=True)
ZHANG = replace(KIM, number=5, locator="z.pdf", title="狼", authors=("张三",), doi="", key="")
WHO = replace(ZHANG, number=6, locator="w.pdf", authors=("World Health Organization",))
TEXT = "Some 820 walk [4][3]. Bears do not [2]. Others [5] agree [6], as do rows [1]."
SOURCES = (ROWS, BEARS, KIM, replace(KIM, number=4, page=9), ZHANG, WHO)
ANSWER = plain(TEXT, claim(TEXT, "820"), sources=SOURCES)


def read(path):
    if path.suffix == ".docx":
        return "\n".join(paragraph.text for paragraph in docx.Document(path).paragraphs)
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".html":
        return html.fromstring(text).text_content()
    return text.replace("\\", "").replace("*", "")


@pytest.mark.parametrize("suffix", [".md", ".html", ".docx"])
@pytest.mark.parametrize(
    ("csl", "citation", "entry"),
    [
        (None, "walk [1, pp. 7, 9]. Bears do not [2, p. 7]", "Ecology, 12(3), 101–109"),
        ("apa", "(Kim & van der Berg, 2021b, pp. 7, 9)", "Kim, A. B., & van der Berg, J. (2021a)"),
        ("vancouver", "walk (1, pp. 7, 9)", "Ecology. 2021;12(3):101–9"),
        ("ieee", "walk [1, pp. 7, 9]", "[4] World Health Organization, “狼,”"),
        ("nature", "1 (pp. 7, 9)", "1. Kim, A. B. & van der Berg, J."),
        ("GB/T 7714", "[1, pp. 7, 9]", "[3] 张三. 狼[J]. Ecology, 2021, 12(3): 101-109."),
    ],
)
def test_a_paper_is_one_reference_in_the_style(tmp_path, suffix, csl, citation, entry):
    text = read(ANSWER.save(tmp_path / f"a{suffix}", csl=csl))
    assert citation in text and entry in text and ROWS.locator in text
    assert text.count("Wolves <b>walk</b>") == text.count("RETRACTED") == 1
    assert text.lower().count("sql query") == (2 if csl == "apa" else 1)
    assert "Not found in the sources: 820" in text


def test_word_keeps_italics_and_marks(tmp_path):
    document = docx.Document(ANSWER.save(tmp_path / "a.docx", csl="apa"))
    runs = [run for paragraph in document.paragraphs for run in paragraph.runs]
    assert "Ecology" in [run.text for run in runs if run.italic]
    assert [run.text for run in runs if run.font.highlight_color] == ["820"]


def test_a_supplement_is_of_its_paper_but_has_its_own_pages():
    extra = replace(KIM, number=4, locator="kim-supplement.pdf", page=2)
    text = plain("So [3, 4].", sources=(KIM, extra)).to_markdown()
    assert "So [1, pp. 7, 2 of kim-supplement.pdf]." in text and "[2]" not in text


def test_two_papers_never_share_a_key(tmp_path):
    text = ANSWER.save(tmp_path / "a.tex").read_text(encoding="utf-8")
    assert r"\cite[pp.~7, 9]{Kim:21}" in text and r"\cite[p.~7]{Kim:21-2}" in text


def test_a_users_details_reach_the_stored_answer(make, server, sample):
    (sample / "wolves.pdf").write_bytes(pdf("Wolves walk 120 km."))
    (sample / "mine.bib").write_text(
        "@inproceedings{My_Key, title={Wolves}, author={Kim, Ada}, year=2021, booktitle={Packs},"
        " volume=4, number=2, pages={10--19}, publisher={Lupus}, file={wolves.pdf}}"
    )
    server.script(
        calls("tools", "manage_files", action="read", filepath="wolves.pdf"),
        says("Wolves walk 120 km [1]."),
    )
    entry = make().ask("How far?").to_bibtex()
    assert entry.startswith("@inproceedings{My_Key,")
    for field in ("booktitle = {Packs}", "volume = {4}", "number = {2}", "pages = {10--19}"):
        assert field in entry


@pytest.mark.parametrize("suffix", [".md", ".html"])
def test_hostile_text_stays_text_in_a_style(tmp_path, suffix):
    saved = hostile("http://127.0.0.1:9/").save(tmp_path / f"a{suffix}", csl="apa")
    prose = saved.read_text(encoding="utf-8").partition("## References")[2].partition("```")[0]
    text = prose.replace("\\<", "") if suffix == ".md" else saved.read_text(encoding="utf-8")
    assert text and "<script" not in text and "<img" not in text


def test_a_style_can_be_a_file(tmp_path):
    (style := tmp_path / "mine.csl").write_text(
        '<style xmlns="http://purl.org/net/xbiblio/csl" class="in-text" version="1.0">'
        '<citation><layout prefix="(" suffix=")"><date variable="issued"><date-part name="year"/>'
        '</date></layout></citation><bibliography><layout><text variable="title"/></layout>'
        "</bibliography></style>"
    )
    answer = plain("So [3], not [2].", sources=(KIM, BEARS))
    assert "So (2021a, p. 7), not (2021b, p. 7)." in read(answer.save(tmp_path / "a.md", style))


@pytest.mark.parametrize(
    ("name", "csl", "message"),
    [
        ("a.md", "vancuver", "Try one of: vancouver"),
        ("a.md", "gone.csl", "Cannot read `gone.csl`"),
        ("a.md", "china-national-standard-gb-t-7714-2015-note", "needs footnotes"),
        ("a.tex", "apa", "cannot take a `csl` style"),
    ],
)
def test_a_style_that_cannot_be_used_is_refused(tmp_path, name, csl, message):
    with pytest.raises(ResearchAssistantError, match=message):
        ANSWER.save(tmp_path / name, csl=csl)
    assert not (tmp_path / name).exists()


def test_the_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "citeproc", None)
    with pytest.raises(ResearchAssistantError, match=r"\.\[csl\]"):
        ANSWER.save(tmp_path / "a.md", csl="apa")


def test_a_file_that_fills_its_entrys_gaps_keeps_the_key(make, sample):
    (sample / "w.html").write_text(
        '<meta name="citation_title" content="Wolves"><meta name="citation_author" content="A Kim">'
        "<p>Wolves walk 120 km in a night.</p>"
    )
    (sample / "mine.bib").write_text("@book{mine, title={Wolves}, file={w.html}}")
    for _ in range(2):  # The second time, the file is already in the index.
        found = make().search("wolves walk night")[0]
        assert (found.authors, found.key, found.entry_type) == (("A Kim",), "mine", "book")
