"""`assistant.records`: finding exports, ids that last, and saving."""

from dataclasses import replace

import pytest
import rispy
from openpyxl import load_workbook

from research_assistant import ResearchAssistant, ResearchAssistantError
from research_assistant.library.bibliography import Record
from research_assistant.library.exports.reader import read_export
from research_assistant.library.identity import Identity
from research_assistant.review.writing import save_records

WOLVES, BEES = "Wolves change how elk use river valleys", "Bees prefer blue flowers in cold springs"


def write_ris(title, *more):
    lines = ["TY  - JOUR", f"TI  - {title}", "AU  - Kim, Ji", "PY  - 2021", "T2  - Oikos", *more]
    return "\n".join([*lines, "ER  - \n"])


@pytest.fixture
def read(tmp_path):
    (root := tmp_path / "work").mkdir()
    with ResearchAssistant(workspace=root, home=tmp_path / "home", offline=True) as assistant:

        def read(files, pattern="*"):
            for name, text in files.items():
                (root / name).parent.mkdir(exist_ok=True)
                (root / name).write_text(text, encoding="utf-8")
            return assistant.records(pattern)

        yield read


def test_each_record_has_a_row_and_a_duplicate_names_the_kept_one(read):
    files = {
        "exports/a.ris": write_ris(WOLVES, "DO  - 10.1234/w") + write_ris(BEES),
        "exports/b.ris": write_ris(WOLVES.upper(), "AB  - They do."),
    }
    frame = read(files, "exports/*").to_frame()
    assert list(frame.file) == ["exports/a.ris", "exports/a.ris", "exports/b.ris"]
    assert list(frame.duplicate_of.isna()) == [False, True, True]
    assert frame.duplicate_of[0] == frame.id[2]
    assert list(frame.loc[2, ["doi", "abstract", "year"]]) == ["10.1234/w", "They do.", 2021]


def test_files_may_be_a_folder_a_list_or_outside_the_workspace(read, tmp_path):
    (tmp_path / "far.ris").write_text(write_ris(BEES))
    records = read({"in/a.ris": write_ris(WOLVES), "in/notes.md": "Monday"}, ["in", "in/a.ris"])
    assert (len(records), [each.file for each in records.problems]) == (1, ["in/notes.md"])
    assert len(read({}, [tmp_path / "far.ris", "a.ris"])) == 2
    assert len(read({}, f"{tmp_path}/f*.ris")) == 1
    for files, cause in [("in/notes.md", "not an export"), ("*.md", "None of"), ("x*y", "No file")]:
        with pytest.raises(ResearchAssistantError, match=cause):
            read({}, files)


def test_ids_outlast_more_files_another_order_and_a_new_export(read):
    first = read({"m.ris": write_ris(WOLVES) + write_ris(BEES)})
    again = write_ris(BEES, "AB  - They do.", "ID  - 1") + write_ris(f"{WOLVES}.")
    later = read({"a.ris": write_ris("Editorial") + again})
    assert len({each.id for each in later.entries}) == 5
    assert [later.kept[id].identity.title.rstrip(".") for id in first.kept] == [WOLVES, BEES]


def test_an_own_id_is_used_unless_another_paper_has_it(read):
    table = f"ID,Title,Abstract\n007,{WOLVES},They do.\n2,{BEES},So it seems.\n"
    assert list(read({"a.csv": table, "copy.csv": table}).kept) == ["007", "2"]
    kept = read({"b.csv": "id,title\n2,Owls hunt voles under deep snow\n"}).kept
    assert "007" in kept
    assert "2" not in kept
    assert [each.key for each in kept.values()] == ["", "2", "2"]


def test_problems_and_doubtful_pairs_are_shown_as_text(read):
    table = f"title,year\n{WOLVES},2021\n<script>x</script>,2020\n"
    records = read({"<b>.ris": write_ris(WOLVES) + "TY  - JOUR\n", "b.csv": table})
    assert "1 not read" in repr(records)
    assert "<b>.ris, line 7: It has no `ER`" in repr(records)
    (pair,) = records.doubtful().itertuples()
    assert (pair.title_a, {pair.file_a, pair.file_b}) == (WOLVES, {"<b>.ris", "b.csv"})
    html = records._repr_html_()
    assert "&lt;script&gt;" in html
    assert "<b>.ris" not in html


@pytest.mark.parametrize("suffix", [".ris", ".bib", ".csv", ".xlsx"])
def test_saved_records_read_back_the_same(tmp_path, suffix):
    authors = ("Ype de Jong", "Dos Santos, H.B.", "张三", "Food and Drug Administration", "et al.")
    title = r"=SUM(1) 50% of $5 & a_b {x \input ~2^3 -- # 狼"
    paper = Identity(title=title, authors=authors, year=2021, venue="A & B", doi="10.1234/a_b")
    details = {"volume": "7", "issue": "Suppl 2", "pages": "S1-S9", "pmid": "31"}
    records = [
        Record(paper, "Kim:2021", id="007", abstract='ER - "so"; @a{b, ' * 2000 + "end", **details),
        Record(Identity(title="B", authors=("Bread and Roses",)), id="a 1", keywords=("a, b", "c")),
    ]
    export = read_export(save_records(records, tmp_path / f"out{suffix}"))
    first, second = (replace(each, kind="") for each in export.records)
    assert [first, replace(second, key="")] == records
    assert not export.problems
    if suffix == ".xlsx":
        assert load_workbook(tmp_path / "out.xlsx").active["B2"].data_type == "s"


def test_another_program_reads_our_ris_with_its_notes(tmp_path):
    record = Record(Identity(title="A", authors=("Ji Kim",)), id="r1", kind="Conference Abstract")
    notes = {"r1": {"Decision": "exclude", "Reason": "Mice\nER  - "}}
    (entry,) = rispy.load(save_records([record], tmp_path / "a.ris", notes=notes))
    assert (entry["type_of_reference"], entry["authors"]) == ("CONF", ["Kim, Ji"])
    assert entry["notes"] == ["Decision: exclude", "Reason: Mice ER -"]


def test_save_writes_the_kept_records_and_never_over_an_export(read, tmp_path):
    records = read({"a.ris": write_ris(WOLVES) * 2})
    assert len(read_export(records.save(tmp_path / "kept.ris")).records) == 1
    (tmp_path / "link.ris").symlink_to(tmp_path / "work/a.ris")
    for name, cause in [("link.ris", "never overwritten"), ("a.doc", "end its name in one of")]:
        with pytest.raises(ResearchAssistantError, match=cause):
            records.save(tmp_path / name)
