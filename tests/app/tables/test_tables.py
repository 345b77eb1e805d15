"""Making a table, adding to it, and checking its cells."""

import io
import signal
import threading
from typing import Annotated, Literal

import docx
import openpyxl
import pytest
from playwright.sync_api import expect
from pydantic import AfterValidator

from research_assistant import load
from tests.app.running import button, read_words
from tests.app.trials import COLUMNS, TITLE, fill_form, list_asked, reply, submit
from tests.chat_server import Failure
from tests.documents.samples import pdf

DEATHS = {"deaths": COLUMNS["deaths"]}
MORE = {"blinded": (bool, "Whether it was blinded"), "dose": (float, "The dose")}


def start(visitor, columns, **fields):
    return submit(visitor, "/extract/new", fill_form(columns, **fields))


def read_rows(visitor, **arguments):
    rows = visitor.read("/extract", **{"name": "t"} | arguments).select("tbody tr")
    return [[read_words(cell) for cell in row.select("td")] for row in rows]


def open_cell(visitor, file, column, row=0):
    return visitor.read("/extract/cell", name="t", file=file, row=row, column=column)


def send_cell(visitor, screen, **fields):
    form = screen.select_one("form.correction")
    return visitor.post(form["action"], {"seen": form.select_one("[name=seen]")["value"], **fields})


def test_a_second_press_with_no_name_is_the_same_run(visitor, server):
    address = start(visitor, DEATHS | MORE, all="on")
    assert start(visitor, DEATHS | MORE, all="on") == address and len(server.requests) == 3
    screen = visitor.read(address)
    assert screen.h1.text.startswith("deaths, blinded, dose ")
    assert f"Kim 2019 {TITLE.format('Kim')} · Kim.pdf" == read_words(screen.select_one("tbody th"))
    rows = read_rows(visitor, name=screen.h1.text)
    assert rows[2] == ["16 ⚠ flagged", "Yes supported", "999 supported"]
    assert read_rows(visitor, name=screen.h1.text, only=1) == rows[2:]
    assert read_rows(visitor, name=screen.h1.text, find="lee") == rows[1:2]
    assert TITLE.format("Lee") in visitor.read("/extract/new").select_one(".picker").text


def test_a_name_used_again_keeps_all_it_had_and_asks_only_for_the_new(visitor, server, sample):
    start(visitor, DEATHS, name="t", file=["Kim.pdf", "Roy.pdf"])
    visitor.site.load("t").correct("Roy.pdf", "deaths", 17)
    server.requests.clear()
    start(visitor, {"n": COLUMNS["n"]}, name="t", file="Lee.pdf")
    asked = [("Kim", ["n"]), ("Lee", ["deaths", "n"]), ("Roy", ["n"])]
    assert sorted(map(list_asked, server.requests)) == asked
    assert read_rows(visitor)[1] == ["17 ✎ corrected", "90 supported"]
    assert len(visitor.read("/extract/new", name="t").select(".picker [disabled]")) == 3

    (sample / "Kim.pdf").unlink()
    (sample / "A copy.pdf").write_bytes((sample / "Roy.pdf").read_bytes())
    submit(visitor, "/extract/new", fill_form({"dose": MORE["dose"]}, all="on"), name="t")
    kim, roy, _ = read_rows(visitor)
    assert kim == ["12 supported", "140 supported", "– ✗ not read"] and roy[0] == "17 ✎ corrected"
    assert "A copy.pdf is a copy of Roy.pdf" in visitor.read("/extract", name="t").text


@pytest.mark.parametrize(
    ("form", "said"),
    [
        (fill_form({"deaths": (str, "Why they died")}), "asks for something else"),
        (fill_form({"file": (str, "")}), "cannot be called"),
        (fill_form({"": (str, "Why")}), "Give each column a name"),
        (fill_form(MORE, each="each outcome"), "cannot be changed"),
        (fill_form(MORE, file="*.pdf"), "“*.pdf” is no longer there"),
    ],
)
def test_a_refused_form_leaves_the_table_as_it_was(visitor, form, said):
    start(visitor, DEATHS, name="t", file="Kim.pdf")
    response = visitor.post("/extract/new", form | {"name": "t"})
    assert response.status_code == 400 and said in response.text and "`" not in response.text
    assert read_rows(visitor) == [["12 supported"]] and visitor.site.load("t").finished


def test_a_files_name_is_no_glob_and_a_folder_can_be_ticked(visitor, sample):
    (sample / "more").mkdir()
    for name in ("a[1].md", "a1.md", "more/a1.md", "more/b, c.md"):
        (sample / name).write_text(f"About {name}")
    start(visitor, DEATHS, name="t", file="a[1].md", folder="more")
    files = [row.file for row in visitor.site.load("t").rows]
    assert files == ["a[1].md", "more/a1.md", "more/b, c.md"]


def test_types_that_the_form_lacks_are_kept(visitor, make, server):
    make().extract({"drugs": (list[Literal["aspirin", "statin"]], "Drugs")}, "Kim.pdf", name="t")
    (before,) = visitor.site.load("t").columns
    start(visitor, DEATHS, name="t")
    assert visitor.site.load("t").columns[0].key == before.key and len(server.requests) == 2
    screen = open_cell(visitor, "Kim.pdf", "drugs")
    assert send_cell(visitor, screen, value='["tea"]').status_code == 400
    send_cell(visitor, screen, value='["aspirin", "statin"]')
    assert read_rows(visitor) == [["aspirin, statin ✎ corrected", "12 supported"]]

    make().extract({"n": (Annotated[int, AfterValidator(abs)], "Patients")}, "Kim.pdf", name="own")
    response = visitor.post("/extract/new", fill_form(DEATHS, name="own"))
    assert "only its own program knows" in response.text
    assert visitor.site.load("own").to_frame()["n"].tolist() == [140]


def test_several_rows_a_paper_outlast_a_new_column_that_fails(visitor, server):
    start(visitor, {"outcome": (str, "")} | DEATHS, name="t", each="each outcome", file="Kim.pdf")
    send_cell(visitor, open_cell(visitor, "Kim.pdf", "deaths", 1), value="5")
    server.script(Failure(400, "Too busy"))
    start(visitor, {"n": COLUMNS["n"]}, name="t")
    assert read_rows(visitor)[1][1:] == ["5 ✎ corrected", "– ✗ not read"]
    assert "Too busy" in visitor.read("/extract", name="t").select_one("tbody th").text
    submit(visitor, "/studies/resume", name="t")
    frame = visitor.site.load("t").to_frame()
    assert frame[["deaths", "n"]].to_numpy().tolist() == [[12, 140], [5, 140]]


def test_a_screenings_papers_are_ticked_and_those_it_lacks_are_named(visitor, make, sample):
    with (sample / "refs.bib").open("a") as export:
        export.write("\n@article{x, author={Zed, A}, year=2001, title={A lost trial}}")
    screening = make().screen("refs.bib", "A trial", name="s")
    for record in screening.to_frame().itertuples():
        screening.mark(record.id, include="Lee" not in record.title)
    screen = visitor.read("/extract/new", screening="s")
    ticked = {box["name"]: box["value"] for box in screen.select(".picker [checked]")}
    assert [read_words(each) for each in screen.select(".message li")] == ["A lost trial"]
    start(visitor, DEATHS, name="t", **ticked)
    assert [row.file for row in visitor.site.load("t").rows] == ["Kim.pdf", "Roy.pdf"]


def test_a_cell_opens_at_its_page_and_takes_only_a_value_of_its_type(visitor):
    start(visitor, DEATHS | {"funder": (str, "Who paid")}, name="t", all="on")
    screen = open_cell(visitor, "Kim.pdf", "deaths")
    assert screen.img["alt"] == "Page 2 of Kim.pdf" and screen.select(".picture mark")
    assert "Deaths with the drug" in screen.text
    for typed in ("12.5", "1,5", "12 or 13", "5%", "yes", ""):
        assert send_cell(visitor, screen, value=typed).status_code == 400, typed
    following = visitor.read(send_cell(visitor, screen, value="1,200", note="p. 3").json["go"])
    assert following.h1.text == "Roy 2021 · deaths" and "no such quotation" in following.text
    last = visitor.read(send_cell(visitor, following, choice="confirm").json["go"])
    assert "No cell needs a look now" in last.text
    empty = open_cell(visitor, "Lee.pdf", "funder")
    assert empty.img["alt"] == "Page 1 of Lee.pdf"
    send_cell(visitor, empty, value="<b>NIH</b>")
    send_cell(visitor, open_cell(visitor, "Lee.pdf", "deaths"), choice="none", value="23")
    assert read_rows(visitor) == [
        ["1200 ✎ corrected", "not reported"],
        ["not reported ✎ corrected", "<b>NIH</b> ✎ corrected"],
        ["16 ✓ confirmed", "not reported"],
    ]


def test_what_another_program_or_a_new_file_changes_is_seen(visitor, make, home, sample):
    start(visitor, DEATHS, name="t", file="Roy.pdf")
    screen = open_cell(visitor, "Roy.pdf", "deaths")
    load("t", home).correct("Roy.pdf", "deaths", 17)
    assert "changed after you opened it" in send_cell(visitor, screen, choice="confirm").text
    make().extract({"n": COLUMNS["n"]}, [], name="t", add=True)
    assert read_rows(visitor) == [["17 ✎ corrected", "90 supported"]]

    (sample / "Roy.pdf").write_bytes(pdf("A second version."))
    assert "This file has changed" in open_cell(visitor, "Roy.pdf", "n").text
    assert "Read them again" in visitor.read("/extract", name="t").text
    submit(visitor, "/extract/again", name="t")
    assert read_rows(visitor) == [["17 ⚠ check again", "90 ⚠ flagged"]]
    (sample / "Roy.pdf").rename(sample / "Moved.pdf")
    submit(visitor, "/extract/again", name="t")
    assert "This file has changed" not in open_cell(visitor, "Moved.pdf", "n").text


def test_a_workbook_reads_plainly_and_only_its_edits_come_back(visitor, tmp_path):
    start(visitor, MORE, name="t", all="on")
    saved = visitor.get("/studies/download", name="t", format="xlsx").data
    sheet = (book := openpyxl.load_workbook(io.BytesIO(saved))).active
    assert (sheet["C2"].value, sheet["D2"].value) == ("Yes", 999)
    assert sheet.column_dimensions["A"].customWidth
    sheet["C3"] = "No"
    book.save(tmp_path / "edited.xlsx")
    edits = visitor.site.load("t").apply_edits(tmp_path / "edited.xlsx")
    assert edits[["file", "value"]].to_numpy().tolist() == [["Lee.pdf", False]]
    assert ",True,999," in visitor.get("/studies/download", name="t", format="csv").text


@pytest.mark.xdist_group("app")
@pytest.mark.timeout(300)
def test_a_run_that_is_killed_is_listed_with_its_count_and_resumes(app, page, server):
    go_on = threading.Event()
    server.otherwise = lambda r: (list_asked(r)[0] != "Roy" or go_on.wait(200)) and reply(r)
    page.goto(app.address)
    page.get_by_role("link", name="Studies").click()
    page.get_by_role("link", name="Make a table").click()
    for name in ("unwanted", "deaths"):
        page.get_by_label("Column name").last.fill(name)
        page.get_by_label("Type").last.select_option("integer")
        button(page, "+ Add a column").click()
    button(page, "Remove this column").first.click()
    page.get_by_label("All documents").check()
    page.get_by_role("link", name="Library").click()
    page.go_back()
    expect(page.get_by_label("Column name").first).to_have_value("deaths")
    button(page, "Make the table").dblclick()
    expect(page.locator("tbody tr")).to_have_count(2)
    app.restart(signal.SIGKILL)
    go_on.set()
    page.get_by_role("link", name="Studies").click()
    expect(page.locator(".item")).to_contain_text(["2 of 3 rows"])
    button(page, "Resume").click()
    expect(page.locator("tbody td > a > :first-child")).to_have_text(["12", "23", "16"])
    assert sorted(list_asked(r)[0] for r in server.requests) == ["Kim", "Lee", "Roy", "Roy"]


@pytest.mark.xdist_group("app")
@pytest.mark.timeout(300)
def test_a_correction_outlasts_a_restart_and_reaches_the_plot_and_the_report(app, page, make):
    make().extract(COLUMNS, name="t")
    page.goto(app.address)
    page.goto(f"{app.url}/extract?name=t")
    page.get_by_role("link", name="Check the cells that need a look (1)").click()
    page.get_by_label("Correct it to").fill("many")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("“many” is not a whole number")
    page.get_by_label("Correct it to").fill("17")
    page.get_by_label("Why").fill("as on the second page")
    button(page, "Save").click()
    expect(page.get_by_role("dialog")).to_contain_text("No cell needs a look now")
    app.restart(signal.SIGKILL)
    page.reload()
    expect(page.locator("tbody tr").last).to_contain_text("17 ✎ corrected")
    page.get_by_role("link", name="Forest plot").click()
    button(page, "Draw the plot").click()
    expect(page.locator(".forest tbody tr").last).to_contain_text("17/90")
    page.get_by_role("link", name="Kim 2019").click()
    expect(page.locator(".picture mark").first).to_be_in_viewport()
    page.keyboard.press("Escape")
    page.get_by_role("link", name="Write a report").click()
    page.get_by_label("Topic").fill("Does it work?")
    button(page, "Write the report").click()
    page.get_by_label("Citation style").select_option("APA")
    with page.expect_download() as started:
        button(page, "Word").click()
    word = docx.Document(io.BytesIO(started.value.path().read_bytes()))
    text = "\n".join(paragraph.text for paragraph in word.paragraphs)
    assert word.tables[0].rows[3].cells[1].text.startswith("17") and len(word.inline_shapes) == 1
    assert "as on the second page" in text and "(Kim, 2019" in text
    button(page, "Ask about this report").click()
    expect(page.locator(".turn")).to_contain_text(["as on the second page"])
