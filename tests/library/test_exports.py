"""Reading what databases export: one paper in every format, and files that are damaged."""

import gzip
import json

import pytest
from openpyxl import Workbook

from research_assistant.errors import DocumentError
from research_assistant.library.exports.names import parse_names
from research_assistant.library.exports.reader import is_export, read_export

TITLE, ABSTRACT, DOI = "Wolves and elk", "Elk fell by 5% (p < 0.05).", "10.1234/w.1"
RIS = (
    f"TY  - JOUR\nTI  - Wolves and\nelk\nAU  - Kim, Ji\nAU  - Roy, Al\nPY  - 2021\nT2  - Oikos\n"
    f"VL  - 7\nSP  - 10\nEP  - 19\nDO  - https://doi.org/{DOI}\nAB  - {ABSTRACT}\nER  - \n\n"
)
MEDLINE = (
    f"PMID- 31\nVI  - 7\nDP  - 2021 Feb\nTI  - Wolves and\n      elk\nPG  - 10-19\n"
    f"LID - S1 [pii]\nLID - {DOI} [doi]\nAB  - {ABSTRACT}\nFAU - Kim, Ji\nAU  - Kim J\n"
    "FAU - Roy, Al\nAU  - Roy A\nJT  - Oikos\nSO  - Oikos. 2021.\n\n"
)
BIBTEX = (
    "@article{kim,\n title={Wolves and {e}lk}, author={Kim, Ji and Al Roy}, year=2021,\n"
    f" journal={{Oikos}}, volume={{7}}, pages={{10--19}}, doi={{{DOI}}},\n"
    " abstract={Elk fell by 5\\% (p < 0.05).}}\n"
)
CSL = {
    "title": TITLE,
    "container-title": "Oikos",
    "volume": 7,
    "page": "10-19",
    "DOI": DOI,
    "author": [{"family": "Kim", "given": "Ji"}, {"literal": "Al Roy"}],
    "issued": {"date-parts": [[2021, 2]]},
    "abstract": ABSTRACT,
}
CELLS = [TITLE, "Kim, Ji; Roy, Al", "2021", "Oikos", "7", "10-19", DOI, ABSTRACT]
CNKI = (
    "Title-题名 Author-作者 Year-年 Source-文献来源 Volume-卷 PageCount-页码 DOI-DOI Summary-摘要"
)


def write_lines(first, tags, form="{} {}\n"):
    return first + "".join(map(form.format, tags.split(), CELLS))


def write_table(header, delimiter=","):
    return f"{header}\n" + delimiter.join(f'"{cell}"' for cell in CELLS) + "\n"


FORMATS = {
    "ris": RIS,
    "ris with one space": RIS.replace("  -", " -"),
    "ris after autocorrection": RIS.replace("TI  -", "TI  –"),
    "ris with a link": RIS.replace("DO  -", "L2  -"),
    "ris with a tag above its type": f"ID  - 4\n{RIS}",
    "medline": MEDLINE,
    "bibtex": BIBTEX,
    "csl": json.dumps([CSL], indent=1),
    "web of science": write_lines(
        "FN Clarivate\nVR 1.0\nPT J\n", "TI AF PY SO VL BP DI AB"
    ).replace("; ", "\n   ")
    + "ER\n\nEF",
    "web of science's table": "TI\tAU\tPY\tSO\tVL\tBP\tDI\tAB\n" + "\t".join(CELLS) + "\t\n",
    "refworks": write_lines("RT Journal Article\n", "T1 A1 YR JF vo OP DO AB"),
    "endnote": write_lines("%0 Journal Article\n", "%T %A %D %J %V %P %R %X"),
    "noteexpress": write_lines(
        "{Reference Type}: Journal Article\n",
        "Title Author Year Journal Volume Pages DOI Abstract",
        "{{{}}}: {}\n",
    ),
    "cnki": write_lines("SrcDatabase-来源库: 期刊\n", CNKI, "{}: {}\n"),
    "cnki's web page": "<html><table>"
    + "".join(
        f"<tr><td>{'</td><td>'.join(row)}</td></tr>" for row in (CNKI.split(), CELLS)
    ).replace("< 0", "&lt; 0")
    + "</table></html>",
    "wanfang": write_table("题名;作者;发表时间;刊名;卷;页码;DOI;摘要", ";"),
    "embase": write_table(
        '"SEARCH QUERY","wolf:ti"\n---\n\nTitle,Author Names,Publication Year,Source title,Volume,'
        "First Page,DOI,Abstract"
    ),
    "embase by rows": write_lines(
        "", "TITLE AUTHOR_NAMES YEAR SOURCE_TITLE VOLUME PAGES DOI ABSTRACT", '"{}","{}"\n'
    ).replace("_", " "),
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="export.txt"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_export(tmp_path / name)

    return read


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gzip"])
@pytest.mark.parametrize("form", FORMATS)
def test_each_format_is_known_by_its_content(read, tmp_path, form, encoding):
    text = FORMATS[form].replace("\n", "\r\n")
    data = gzip.compress(text.encode()) if encoding == "gzip" else text.encode(encoding)
    export = read(data, "export.xls")
    (record,) = export.records
    assert vars(record.identity) == {
        "title": TITLE,
        "authors": ("Ji Kim", "Al Roy"),
        "year": 2021,
        "venue": "Oikos",
        "doi": DOI,
    }
    assert (record.abstract, record.volume, record.pages) == (ABSTRACT, "7", "10-19")
    assert not export.problems
    assert is_export(tmp_path / "export.xls")


def test_a_long_chinese_export_is_read_in_its_own_encoding(read, tmp_path):
    rows = "".join(
        f"狼与马鹿的种群研究{n},张三;李四,我们调查了马鹿的数量变化。\n" for n in range(900)
    )
    records = read(f"题名,作者,摘要\n{rows}".encode("gbk"), "知网.csv").records
    assert (len(records), records[-1].identity.authors) == (900, ("张三", "李四"))
    assert is_export(tmp_path / "知网.csv")


def test_a_workbook_names_the_sheet_and_row(tmp_path):
    book = Workbook()
    book.active.append(["Searched on Monday"])
    sheet = book.create_sheet("hits")
    for row in [["Hits"], ["ID", "Title", "Year"], [7, TITLE, 2021], [8, None, 2020]]:
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    export = read_export(tmp_path / "a.xlsx")
    assert [(each.id, each.identity.year) for each in export.records] == [("7", 2021), ("8", 2020)]
    assert "Skipped sheet Sheet" in export.problem
    assert "sheet hits, row 4: It has no title." in export.problem


@pytest.mark.parametrize(
    ("text", "count", "place", "cause"),
    [
        (RIS + RIS[:60], 2, "line 15", "no `ER`"),
        (RIS.replace("ER  - \n", "") + RIS, 2, "line 1", "no `ER`"),
        (RIS + RIS.replace("TY  - JOUR\n", ""), 2, "line 15", "no `TY`"),
        (RIS + "TY  - JOUR\nAB  - Words.\nER  - \n", 2, "line 15", "no title"),
        (RIS + "TY  - JOUR\nER  - \n", 1, "line 15", "empty record"),
        (MEDLINE + MEDLINE[:60], 2, "line 17", "cut off"),
        (BIBTEX + BIBTEX[:60], 1, "line 5", "cut off"),
        (f"[{json.dumps(CSL)},\n{json.dumps(CSL)[:60]}", 1, "line 2", "cut off"),
        ('id,title,abstract\n1,A,B\n2,C,"Cut of', 1, "line 3", "cut off"),
        ("id,title,abstract,year\n1,A,B,2020\n2,C,Cut of", 2, "line 3", "cut off"),
        ('id,title,abstract\n1,"A,B\n2,"C",D\n3,E,F\n', 2, "line 2", "not closed"),
        ("id,title,abstract\n1,Wolves, elk,B\n", 1, "line 2", "do not fit"),
    ],
)
def test_a_damaged_record_is_named_and_the_rest_are_read(read, text, count, place, cause):
    export = read(text)
    (problem,) = export.problems
    assert (len(export.records), problem.place) == (count, place)
    assert cause in problem.cause


def test_text_that_looks_like_syntax_stays_text(read):
    (record,) = read("TY  - JOUR\nTI  - A\nAB  - Terms:\nMI - infarction\nER  - \n").records
    assert record.abstract == "Terms: MI - infarction"
    records = read('TI\tAB\tPY\n"Open\tB\t2020\nShut"\tD\t2021\n').records
    assert [each.identity.title for each in records] == ['"Open', 'Shut"']
    assert len(read("title,authors,venue\nT1,A1,Journal\nT2,A2,Journal\n").records) == 2


def test_pubmeds_table_has_volume_and_pages_in_its_citation(read):
    text = 'PMID,Title,Citation\n31,A,"Oikos. 2021 Feb 3;7(2):10-19. doi: 10.1/x."\n'
    (record,) = read(text).records
    assert (record.pmid, record.volume, record.issue, record.pages) == ("31", "7", "2", "10-19")


@pytest.mark.parametrize(
    "content",
    [
        "",
        "Notes.\n",
        "name,title,pay\nAl,Dr,5\n",
        '{"title": "A"}',
        "PT 5\nAU 6\n",
        b"%PDF-",
        b"\0\1",
    ],
)
def test_what_is_no_export_is_an_error(read, tmp_path, content):
    with pytest.raises(DocumentError, match=r"Cannot read `export\.txt`"):
        read(content)
    assert not is_export(tmp_path / "export.txt")


@pytest.mark.parametrize(
    "text",
    [
        "title,year,rating\nAlien,1979,8\n",
        "title,authors,doi,n,events,dose,weeks\nA,Kim,10.1234/a,5,1,2,3\n",
        "A line of my notes.\n" * 20 + BIBTEX,
    ],
)
def test_data_and_notes_are_not_taken_for_exports(tmp_path, text):
    (tmp_path / "a.txt").write_text(text)
    assert not is_export(tmp_path / "a.txt")


@pytest.mark.parametrize(
    ("cell", "names"),
    [
        ("Kim JH, Dos Santos A.", ["JH Kim", "Dos Santos, A"]),
        ("Kim J.-H., Roy A.", ["J.-H. Kim", "A. Roy"]),
        ("Kim, J., Roy, A.", ["J. Kim", "A. Roy"]),
        ("Kim, J and Roy, A and others", ["J Kim", "A Roy", "et al."]),
        ("Kim, Ji (5897); Roy,null;", ["Ji Kim", "Roy"]),
        ("Ji Kim, Al Roy", ["Ji Kim", "Al Roy"]),
        ("Ji Kim, Al Roy, and Bo Li", ["Ji Kim", "Al Roy", "Bo Li"]),
        ("Dos Santos, Ana", ["Dos Santos, Ana"]),
        ("Food and Drug Administration", ["Food and Drug Administration"]),
        ("张三，李四", ["张三", "李四"]),
    ],
)
def test_authors_are_told_apart(cell, names):
    assert parse_names(cell) == names
