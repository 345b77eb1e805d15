"""Screening on the page."""

import csv
import io
import shutil
import signal
import threading
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from research_assistant import ResearchAssistant, list_studies, load
from research_assistant.app.views import screening as views
from research_assistant.library.library import Library
from tests.app.running import Visitor, button, read_words
from tests.chat_server import Failure, says
from tests.review.screening.conftest import papers  # noqa: F401 (a fixture)

pytestmark = [pytest.mark.xdist_group("app"), pytest.mark.timeout(300)]

REVIEW = Path(__file__).parents[2] / "data" / "review"
CRITERIA = {"include": "Wolves\r\n\r\n", "exclude": "Protocol only"}


@pytest.fixture
def rows(request):
    return request.getfixturevalue("papers")


@pytest.fixture
def started(visitor, rows):
    start(visitor, {"a.csv": write_csv(rows)})
    return visitor


def write_csv(rows):
    writer = csv.DictWriter(text := io.StringIO(), list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


def start(visitor, files, address="/screen/new", **fields):
    uploads = [(io.BytesIO(content), name) for name, content in files.items()]
    response = visitor.post(address, CRITERIA | {"name": "wolves", "uploads": uploads} | fields)
    visitor.wait()
    return response


def read_tab(visitor, tab, **arguments):
    return visitor.read(f"/screen/{tab}", name="wolves", **arguments)


def read_next(visitor):
    return visitor.read(visitor.get("/screen", name="wolves").location)


def press(visitor, screen, key, **typed):
    """Send a record's form as its key would; give the screen that follows."""
    form = screen.select_one(".deciding")
    pressed = form.select_one(f"[data-key={key}]")
    fields = {each["name"]: each["value"] for each in [*form.select("input"), pressed]}
    address = pressed.get("formaction", form["action"])
    return visitor.read(visitor.post(address, fields | typed).json["go"])


def get_id(screen):
    return screen.select_one("[name=record]")["value"]


def list_cells(screen):
    return [[read_words(cell) for cell in row.select("td, th")] for row in screen.select("tr")[1:]]


def list_decisions(home):
    marked = load("wolves", home).marked()
    return dict(zip(marked.id, marked.decision, strict=True))


def test_it_says_what_each_file_gave_and_needs_no_workspace(flags, rows, home):
    visitor = Visitor({name: value for name, value in flags.items() if name != "workspace"})
    cut = write_csv(rows[30:]) + b'99,"Cut off'
    start(visitor, {"a.csv": write_csv(rows[:35]), "狼[1].csv": cut})
    screen = read_tab(visitor, "exports")
    cells = list_cells(screen)
    assert [row[:2] for row in cells] == [["a.csv", "35"], ["狼[1].csv", "10"], ["Total", "45"]]
    assert cells[-1][2:] == ["5", "1"]
    assert read_words(screen.select_one(".notice")).startswith("狼[1].csv, line 12: Skipped a row")
    assert load("wolves", home).prisma().identified_by_file == {"a.csv": 35, "狼[1].csv": 11}
    press(visitor, read_next(visitor), "i")
    assert "started without a folder" in read_tab(visitor, "included").text
    visitor.site.close()


@pytest.mark.parametrize(
    ("files", "fields", "said"),
    [
        ({}, {}, "Choose at least one export."),
        ({"a.csv": b"title\nA\n"}, {"include": " ", "exclude": ""}, "at least one criterion"),
        ({"a.csv": b"title\nA\n", "b.txt": b"Hello"}, {}, "“b.txt”: it is not an export"),
        ({"a.csv": b"title,year\n"}, {}, "no record that can be read"),
        ({}, {"ticked": "gone.ris"}, "It may have changed"),
    ],
)
def test_bad_input_is_refused_in_the_form_and_leaves_nothing(visitor, home, files, fields, said):
    response = start(visitor, files, **fields)
    assert response.status_code >= 400 and said in response.text
    assert list_studies(home) == [] and not visitor.read("/studies").select(".item")


def test_no_name_is_needed_and_a_used_one_loses_nothing(started, rows, home):
    files = {"My search.csv": write_csv(rows)}
    first, again = (start(started, files, name="").json["go"] for _ in range(2))
    assert first == again and parse_qs(urlsplit(first).query)["name"][0].startswith("My search ")
    assert "Another study is named" in start(started, files, include="Bears").text
    assert len(list_studies(home)) == 2 and load("wolves", home).criteria["include"] == ["Wolves"]


def test_a_later_export_keeps_every_mark(visitor, rows, home):
    start(visitor, {"a.csv": write_csv(rows[:20])})
    press(visitor, press(visitor, read_next(visitor), "i"), "e")
    before = list_decisions(home)
    files = {"b.csv": write_csv(rows[15:]), "a.csv": write_csv(rows[:20])}
    start(visitor, files, "/screen/new?name=wolves", include="Wolves\nBears")
    assert list_cells(read_tab(visitor, "exports"))[-1] == ["Total", "45", "5", "0"]
    assert len(before) == 2 and list_decisions(home) == before
    words = read_words(read_next(visitor))
    assert "2 of 40 records" in words and "Marks made under earlier criteria: 2." in words


def test_a_repeated_press_or_a_second_tab_marks_only_the_record_that_it_shows(started, home):
    first = read_next(started)
    assert {each.text.lower() for each in first.select("mark")} == {"wolves"}
    second, again = press(started, first, "i"), press(started, first, "i")
    assert get_id(second) == get_id(again) != get_id(first)
    third = press(started, second, "e", reason="Too old")
    assert list_decisions(home) == {get_id(first): "include", get_id(second): "exclude"}
    back, again = press(started, third, "u"), press(started, third, "u")
    assert get_id(back) == get_id(again) == get_id(second)
    assert get_id(start_ := press(started, back, "u")) == get_id(first)
    assert list_decisions(home) == {} and start_.select_one("[data-key=u]").has_attr("disabled")


def test_it_says_when_it_is_safe_to_stop_and_when_all_is_read(started, home):
    screen = read_next(started)
    for _ in range(39):
        assert ("It is safe to stop" in screen.text) == bool(load("wolves", home).can_stop())
        screen = press(started, screen, "i" if "Wolves" in screen.h2.text else "e")
    assert "It is safe to stop" in screen.text
    assert "5 included, 34 excluded, 1 unread." in screen.text
    assert "Every record is marked." in (end := press(started, screen, "e")).text
    assert get_id(press(started, end, "u")) == get_id(screen)


def test_a_record_stays_text_and_says_what_is_wrong_with_it(visitor, rows):
    title = "RETRACTED: Wolves & <script>x</script> 1 < 2"
    start(visitor, {"a.csv": write_csv([rows[0] | {"title": title, "abstract": ""}])})
    visitor.language = "zh"
    screen = read_next(visitor)
    assert not screen.select("script") and "1 < 2" in screen.h2.text
    assert screen.select_one("h2 .badge").text == "已撤稿" and "没有摘要" in screen.text
    assert "1980 · 10.5555/made-up.0" in screen.text


def test_suggestions_wait_their_turn_and_never_hold_up_marking(started, server, home):
    go_on = threading.Event()
    server.otherwise = lambda request: go_on.wait(200) and says("yes 2")
    screens = [read_next(started)]
    for _ in range(2):
        started.post("/screen/suggest", name="wolves", record=get_id(screens[-1]))
        screens.append(press(started, screens[-1], "i"))
    assert "Working for" in started.read("/screen", name="wolves", record=get_id(screens[1])).text
    go_on.set()
    started.wait()
    for screen in screens[:2]:
        card = started.read("/screen", name="wolves", record=get_id(screen)).select_one(
            ".suggestion"
        )
        assert "suggests excluding" in card.text
        assert card.blockquote.text == screen.select_one(".abstract").text
    assert set(list_decisions(home).values()) == {"include"}

    server.otherwise = Failure(400, "Not today")
    started.post("/screen/suggest", name="wolves", record=get_id(screens[2]))
    started.wait()
    said = read_next(started).aside.text
    assert "Not today" in said and "Ask the model" in said and "“suggest”" not in said


def test_the_marked_are_paged_and_a_decision_is_changed_in_its_place(visitor, rows, home):
    more = [rows[n % 40] | {"id": n + 1, "year": n + 1800, "doi": ""} for n in range(60)]
    start(visitor, {"a.csv": write_csv(more)})
    screening = load("wolves", home)
    for id_ in range(1, 61):
        screening.mark(id_, False, f"Reason {id_}")

    def list_ids(**arguments):
        return [
            int(get_id(row)) for row in read_tab(visitor, "marked", **arguments).select(".item")
        ]

    visitor.post("/screen/marked", {"record": "5", "include": "yes"}, name="wolves")
    visitor.post("/screen/marked", {"record": "6", "include": ""}, name="wolves")
    assert len(list_ids()) == 50 and list_ids(page=2) == [10, 9, 8, 7, 5, 4, 3, 2, 1]
    assert list_ids(decision="include") == [5] and list_ids(find="reason 17") == [17]
    assert screening.get(5)["reason"] == "" and get_id(read_next(visitor)) == "6"


def test_a_doubtful_pair_is_decided_and_taken_back(visitor, rows, home):
    start(visitor, {"a.csv": write_csv([*rows, rows[0] | {"id": 41, "doi": "10.5555/other"}])})
    pair = read_tab(visitor, "duplicates").select_one(".item")
    assert "differ in: DOI" in pair.text and "10.5555/other" in pair.text
    ids = {each["name"]: each["value"] for each in pair.select("input")}
    visitor.post(pair["action"], ids | {"same": "yes"})
    assert "0 of 40 records" in (screen := read_tab(visitor, "duplicates")).text
    assert not screen.select(".item")
    assert read_tab(visitor, "duplicates", settled=1).select_one(".item b").text == "Same paper"
    visitor.post(pair["action"], ids | {"same": ""})
    assert "0 of 41 records" in read_tab(visitor, "duplicates").text


def test_uploaded_exports_complete_the_references_of_a_tables_papers(flags, folder):
    shutil.copy(REVIEW / "papers" / "alpha.pdf", folder)
    visitor = Visitor(flags | {"workspace": folder})
    start(visitor, {path.name: path.read_bytes() for path in (REVIEW / "exports").iterdir()})
    screening = visitor.site.load("wolves")
    for id_ in screening.to_frame()["id"]:
        screening.mark(id_, True)
    for _ in range(2):
        assert "/extract/new" in visitor.post("/screen/table", name="wolves").json["go"]
    (source,) = visitor.site.reader.search("fictamycin")
    assert (source.locator, source.year, source.pages[:3]) == ("alpha.pdf", 2016, "201")
    assert len(list(folder.glob("*.ris"))) == 1
    visitor.site.close()


def test_the_included_have_their_papers_and_indexing_holds_up_no_request(
    visitor, sample, home, monkeypatch
):
    shutil.copytree(REVIEW, root := sample / "review")
    (root / "papers" / "beta.pdf").rename(aside := home / "beta.pdf")
    offered = [each["value"] for each in visitor.read("/screen/new").select("[name=ticked]")]
    ticked = ["review/exports/pubmed.nbib", "review/exports/scopus.ris"]
    assert set(ticked) <= set(offered) and not any(name.endswith(".pdf") for name in offered)
    start(visitor, {}, ticked=ticked)
    screening = load("wolves", home)
    with ResearchAssistant(workspace=REVIEW, home=home, offline=True) as assistant:
        for id_ in (frame := screening.to_frame()).id:
            screening.mark(id_, True)
        for id_ in set(frame.id) - set(assistant.full_texts(screening).dropna(subset="file").id):
            screening.mark(id_, False)

    go_on, holdings = threading.Event(), Library.holdings
    monkeypatch.setattr(Library, "holdings", lambda self: go_on.wait(200) and holdings(self))
    screen = read_tab(visitor, "included")
    assert len(screen.select(".item")) == 5 and "No paper" not in screen.text
    go_on.set()
    monkeypatch.setattr(views, "_FINDING_SECONDS", 200)
    visitor.wait()
    screen = read_tab(visitor, "included")
    assert "No paper was found for 1 of the 5" in screen.text
    assert "Beta" in (first := screen.select_one(".item").text) and "No paper found" in first
    assert screen.select_one(".primary").text == "Make a table from these papers"
    aside.rename(root / "any name.pdf")
    screen = read_tab(visitor, "included")
    assert "Every included record has its paper." in screen.text and "any name.pdf" in screen.text


def test_screening_by_keys_goes_on_through_a_reload_and_a_restart(app, page, server, home):
    def decide(key, progress):
        page.keyboard.press(key)
        expect(page.locator(".progress")).to_contain_text(progress)
        page.wait_for_load_state()
        return title.inner_text()

    title, reason = page.locator("article h2"), page.get_by_label("Reason (optional)")
    page.goto(app.address)
    page.get_by_role("link", name="Studies").click()
    page.get_by_role("link", name="Screen records").click()
    page.get_by_label("Exports from").set_input_files(sorted((REVIEW / "exports").iterdir()))
    page.get_by_label("Inclusion criteria").fill("Randomised trial\nAdults having bowel surgery")
    page.get_by_label("Name").fill("wolves")
    page.reload()
    expect(page.get_by_label("Exports from")).not_to_have_value("")
    button(page, "Read the records").dblclick()
    page.get_by_role("link", name="Start screening").click()
    expect(title.locator("mark").first).to_be_visible()
    page.wait_for_load_state()
    first, second = title.inner_text(), decide("i", "1 included, 0 excluded")

    server.otherwise = says("yes 1")
    page.keyboard.press("s")
    page.keyboard.press("r")
    page.keyboard.type("Wrong, i.e. mice\n")
    expect(page.locator(".suggestion")).to_contain_text("suggests including")
    page.reload()
    expect(title).to_have_text(second)
    expect(reason).to_have_value("Wrong, i.e. mice")
    third = decide("e", "1 included, 1 excluded")
    expect(reason).to_have_value("")

    app.restart(signal.SIGKILL)
    decide("e", "1 included, 2 excluded")
    screening = load("wolves", home)
    assert list(screening.marked().title) == [first, second, third]
    assert list(screening.marked().reason) == ["", "Wrong, i.e. mice", ""]
    assert screening.can_stop().notes == ()
    assert decide("u", "1 included, 1 excluded") == third
    assert decide("U", "1 included, 0 excluded") == second

    page.set_viewport_size({"width": 390, "height": 600})
    expect(button(page, "Exclude")).to_be_in_viewport(ratio=1)
    page.get_by_role("link", name="PRISMA").click()
    expect(page.get_by_role("row", name="Included 1")).to_be_visible()
    page.get_by_alt_text("PRISMA flow diagram").evaluate("image => image.decode()")
    with page.expect_download() as started:
        page.get_by_role("link", name="PNG").click()
    assert started.value.path().read_bytes().startswith(b"\x89PNG")
    page.goto(f"{app.url}/screen/new")
    expect(page.get_by_label("Name")).to_have_value("")
