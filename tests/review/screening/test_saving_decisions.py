from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from matplotlib.patches import Rectangle

from research_assistant import ResearchAssistantError


def type_into(path, typed):
    book = openpyxl.load_workbook(path)
    for id, decision, reason, *_ in book.active.iter_rows(min_row=2):
        if id.value in typed:
            decision.value, reason.value = typed[id.value]
    book.save(path)
    return path


def list_reasons(screening):
    frame = screening.to_frame().dropna(subset="decision")
    return {row.id: (row.decision, row.reason) for row in frame.itertuples()}


def test_typed_decisions_are_read_back_and_undo_no_later_mark(screening):
    screening.mark(3, False, "Too old")
    screening.mark(5, False, "Too old")
    path = screening.save("out.xlsx")
    screening.mark(4, True)
    screening.mark(5, True)
    typed = {"1": ("Include", None), "2": ("排除", "不是试验"), "3": (True, "Too old")}
    outcomes = screening.apply_edits(type_into(path, typed | {"4": ("no", None)})).outcome
    assert list(outcomes) == ["applied"] * 3 + ["not applied: marked since"]
    assert list_reasons(screening) == dict.fromkeys("1345", ("include", "")) | {
        "2": ("exclude", "不是试验")
    }


@pytest.mark.parametrize("cells", [("maybe", None), (None, "Too old")])
def test_a_row_that_cannot_be_read_stores_nothing(screening, cells):
    path = type_into(screening.save("out.xlsx"), {"1": ("include", None), "2": cells})
    with pytest.raises(ResearchAssistantError, match="row 3"):
        screening.apply_edits(path)
    assert list_reasons(screening) == {}


def test_a_typed_decision_settles_marks_that_disagree(screening):
    screening.mark(1, True)
    screening.mark(2, False)
    screening.mark_duplicate(1, 2)
    path = screening.save("out.xlsx")
    assert screening.apply_edits(path).empty
    screening.apply_edits(type_into(path, {"1": ("include", None)}))
    assert list_reasons(screening) == {"1": ("include", "")}


def test_a_table_of_ones_own_is_read_only_if_its_titles_fit(screening):
    frame = screening.next(2).assign(decision=["include", "exclude"])
    frame.assign(id=list(frame.id[::-1])).to_csv("wrong.csv")
    with pytest.raises(ResearchAssistantError, match="title"):
        screening.apply_edits("wrong.csv")
    frame.to_csv("own.csv")
    assert list(screening.apply_edits("own.csv").id) == list(frame.id)
    assert screening.can_stop().notes == ()  # They were offered, so they are evidence.


@pytest.mark.parametrize("name", ["out.ris", "out.bib", "out.csv", "out.xlsx"])
def test_what_is_saved_has_the_reasons_and_reads_back(screening, assistant, name):
    screening.mark(2, False, "=Too old")
    path = screening.save(name)
    assert list(assistant.records(path).to_frame().title) == list(screening.to_frame().title)
    text = (
        pd.read_excel(path, engine="openpyxl").to_csv()
        if name.endswith("xlsx")
        else path.read_text()
    )
    assert text.count("Too old") == 1


def test_an_export_is_never_overwritten_nor_a_saved_file_taken_for_one(screening, screen):
    before = Path("a.csv").read_bytes()
    with pytest.raises(ResearchAssistantError, match="never overwritten"):
        screening.save("a.csv")
    assert Path("a.csv").read_bytes() == before
    screening.save("decisions.csv")
    assert screen("*.csv").prisma().identified_by_file == {"a.csv": 40}


def test_prisma_counts_add_up(screen, export, papers):
    export("a.csv", papers)
    export("b.csv", papers[:3])
    Path("c.bib").write_text("@article{broken, title = {Wolves\n\n@article{k, title = {Bears}}\n")
    screening = screen(["*.csv", "c.bib"])
    assert ["c.bib" in problem for problem in screening.problems] == [True]
    for id, reason in enumerate(["Too old", "too  old", ""], 1):
        screening.mark(id, False, reason)
    screening.mark(4, True, "Fits")
    p = screening.prisma()
    assert p.identified_by_file == {"a.csv": 40, "b.csv": 3, "c.bib": 2}
    assert (p.identified, p.unreadable, p.duplicates, p.not_screened) == (45, 1, 3, 37)
    assert (p.screened, p.excluded, p.included) == (4, 3, 1)
    assert p.excluded_by_reason == {"Too old": 2, "No reason given": 1}


def test_the_diagram_holds_long_texts_and_claims_no_full_text(screen, export, papers):
    screening = screen(export("very_long_name_" * 9 + ".csv", papers))
    for id in range(1, 31):
        screening.mark(id, False, f"${id}$ " + "Wide words " * (id % 3 * 6))
    prisma = screening.prisma()
    (axes,) = prisma.plot().axes
    boxes = [each.get_window_extent() for each in axes.patches if isinstance(each, Rectangle)]
    for text in axes.texts:
        corners = text.get_window_extent().corners()
        assert any(all(box.contains(*corner) for corner in corners) for box in boxes), text
    said = " ".join(text.get_text() for text in axes.texts)
    assert "6 other reasons (n = 6)" in said
    assert "not yet screened (n = 10)" in said
    assert "full" not in said.lower()


def test_the_diagram_saves_and_shows(screening):
    prisma = screening.prisma()
    for suffix, start in {"png": b"\x89PNG", "svg": b"<?xml", "pdf": b"%PDF"}.items():
        assert prisma.save(f"flow.{suffix}").read_bytes().startswith(start)
    assert prisma._repr_png_()[0].startswith(b"\x89PNG")
    with pytest.raises(ResearchAssistantError, match="svg"):
        prisma.save("a.csv")
