"""Which papers the Retraction Watch list, or their own records, say are retracted."""

import pytest

from research_assistant.errors import SettingsError
from research_assistant.library.bibliography import Record
from research_assistant.library.identity import Identity
from research_assistant.library.retractions import check_list, is_retracted
from tests.retraction_list import TITLE, make_row, write_list

CHINESE = "蜜蜂舞蹈语言对采集效率影响的随机对照研究"
OTHER = "Wolves change the course of rivers in three national parks"


def make_record(title="", doi="", year=None, authors=(), **fields):
    return Record(Identity(title=title, doi=doi, year=year, authors=authors), **fields)


@pytest.fixture
def listed(tmp_path):
    return write_list(
        tmp_path / "list.csv",
        make_row(),
        make_row("Editorial", "unavailable", "0"),
        make_row(f"RETRACTED: {OTHER}", "Unavailable", "unavailable"),
        make_row(CHINESE, "", "0"),
        make_row("A", "10.1000/corrected", "2", "Correction"),
        make_row("B", "10.1000/doubted", "3", "Expression of concern"),
        make_row("C", "10.1000/back", "0", "Reinstatement", "1/2/2024 0:00"),
        make_row("C", "10.1000/back", "4"),
        make_row("D", "10.1000/again", "5", "Reinstatement", "9/1/2023 0:00"),
        make_row("D", "10.1000/again", "5", date="10/1/2023 0:00"),
        make_row("E", "10.1000/replaced", "6", notice="10.1000/replaced"),
    )


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"doi": "10.1000/BEES"}, True),
        ({"doi": "https://doi.org/10.1000%2Fbees"}, True),
        ({"url": "https://doi.org/10.1000/bees"}, True),
        ({"pmid": "123"}, True),
        ({"url": "https://pubmed.ncbi.nlm.nih.gov/123/"}, True),
        ({"pmid": "0"}, None),
        ({"doi": "unavailable", "pmid": "unavailable"}, None),
        ({"doi": "10.1000/sound"}, False),
        ({"pmid": "1234"}, False),
        ({"title": f"{TITLE.upper()}."}, True),
        ({"title": TITLE, "year": 2022, "authors": ("Kim A",)}, True),
        ({"title": TITLE, "doi": "10.1000/republished"}, False),
        ({"title": TITLE, "year": 2009}, None),
        ({"title": TITLE, "authors": ("Ann Jones",)}, None),
        ({"title": f"Comment on: {TITLE}"}, None),
        ({"title": OTHER, "doi": "10.1000/wolves"}, True),
        ({"title": CHINESE, "authors": ("金安",)}, True),
        ({"title": "Editorial", "year": 2021, "authors": ("Ann Kim",)}, None),
        ({"doi": "10.1000/corrected"}, False),
        ({"doi": "10.1000/doubted"}, False),
        ({"doi": "10.1000/back", "kind": "Retracted Publication"}, False),
        ({"pmid": "4"}, False),
        ({"doi": "10.1000/again"}, True),
        ({"doi": "10.1000/notice", "title": f"Retracted: {TITLE}"}, False),
        ({"doi": "10.1000/replaced"}, True),
        ({"doi": "10.1000/new", "kind": "Journal Article; Retracted Publication"}, True),
    ],
)
def test_a_paper_is_matched_only_where_that_is_certain(listed, fields, expected):
    assert is_retracted(make_record(**fields), listed) is expected


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"doi": "10.1000/bees"}, None),
        ({"kind": "Retracted Publication"}, True),
        ({"title": "RETRACTED: Bees"}, True),
        ({"title": "RETRACTED ARTICLE: Bees", "pmid": "9"}, True),
        ({"title": "Bees (Retracted article. See vol. 3, pg. 4, 2020)"}, True),
        ({"title": "Retracted: Bees", "kind": "Retraction of Publication"}, None),
        ({"title": "Retracted papers are still cited"}, None),
        ({"title": "Retracted-tip catheters: a trial"}, None),
    ],
)
def test_with_no_list_only_a_records_own_word_counts(fields, expected):
    assert is_retracted(make_record(**fields), None) is expected


@pytest.mark.parametrize("encoding", ["utf-8-sig", "gb18030", "utf-16"])
def test_a_list_that_a_spreadsheet_saved_is_read(tmp_path, encoding):
    path = write_list(tmp_path / "list.csv", make_row(CHINESE))
    path.write_text(path.read_text("utf-8").replace(",", "\t"), encoding)
    assert is_retracted(Identity(title=CHINESE), path) is True


def test_a_missing_or_wrong_file_is_refused(tmp_path):
    with pytest.raises(SettingsError, match=r"`retractions`.*No such file"):
        check_list(tmp_path / "list.csv")
    (tmp_path / "list.csv").write_text("title,doi\nBees,10.1000/bees\n")
    with pytest.raises(SettingsError, match="no column RetractionNature or OriginalPaperDOI"):
        check_list(tmp_path / "list.csv")
