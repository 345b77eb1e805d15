"""Batches and comparisons on the page, and the list of studies."""

import io
import re
import shutil
import signal
import threading
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect

from research_assistant import load
from research_assistant.app.views import batches
from tests.app.running import Visitor, button, download, read_words
from tests.app.trials import submit
from tests.chat_server import answers, prompt_of, says
from tests.studies.scripts import style_of

FIXTURES = Path(__file__).parents[1] / "store" / "fixtures"


def write_sums(numbers):
    rows = (f"What is {n} plus {n}?,{2 * n},set {n % 2}\n" for n in numbers)
    return ("question,expected,topic\n" + "".join(rows)).encode()


def upload(numbers, **fields):
    return {"file": (io.BytesIO(write_sums(numbers)), "sums.csv"), **fields}


def add_up(request):
    """Right in every style but `react`, which answers in words that the rule cannot read."""
    number, style = (
        int(re.findall(r"What is (\d+) plus", prompt_of(request))[-1]),
        style_of(request),
    )
    return answers(style, "Twice as much." if style == "react" else str(2 * number))


@pytest.fixture(autouse=True)
def model(server):
    server.otherwise = add_up


def read_workbook(visitor, name):
    saved = visitor.get("/studies/download", name=name, format="xlsx").data
    return pd.read_excel(io.BytesIO(saved), None, engine="openpyxl")


@pytest.mark.xdist_group("app")
@pytest.mark.timeout(300)
def test_a_killed_comparison_is_listed_resumed_and_marked_unseen(app, page, server, home):
    go_on, turns = threading.Event(), threading.Semaphore(3)
    server.otherwise = lambda request: (turns.acquire(False) or go_on.wait(200)) and add_up(request)
    page.goto(app.address)
    page.get_by_role("link", name="Studies").click()
    page.get_by_role("link", name="Compare styles").click()
    file = {"name": "sums.csv", "mimeType": "text/csv", "buffer": write_sums(range(1, 6))}
    page.get_by_label("A file of questions").set_input_files(file)
    page.get_by_label("Name", exact=True).fill("sums")
    button(page, "Compare them").dblclick()
    expect(page.locator("#study-head")).to_contain_text("3 of 10 answers")
    app.restart(signal.SIGKILL)
    go_on.set()
    page.reload()
    expect(page.locator("#study-head")).to_contain_text("3 of 10 answers")
    expect(page.locator(".ra-verdict")).to_contain_text("This is unfinished")
    assert not re.search("No run was lost|No question has", page.locator("main").inner_text())
    page.get_by_role("link", name="Studies").click()
    button(page, "Resume").click()
    expect(page.locator("main")).to_contain_text("10 of 10 answers")
    sheets = pd.read_excel(io.BytesIO(download(page, "Excel workbook")), None, engine="openpyxl")
    assert any({"set 0", "set 1"} == set(sheet.get("topic", ())) for sheet in sheets.values())

    page.goto(f"{app.url}/compare?name=sums")
    page.get_by_role("link", name="Mark a sample").click()
    button(page, "Start marking").click()
    for done, key in [(0, "r"), (1, "w"), (2, "u"), (1, "")]:
        expect(page.get_by_role("status")).to_contain_text(f"{done} of 10 marked")
        assert not re.search(r"\b(react|tools)\b", page.locator("main").inner_html())
        page.keyboard.type(key)
    assert sum(bool(getattr(score, "mark", None)) for score in load("sums", home).scores) == 1


def test_a_screen_says_when_work_ended_as_it_was_being_written(visitor, server, monkeypatch):
    go_on, find_study = threading.Event(), batches.find_study
    server.otherwise = lambda request: go_on.wait(200) and add_up(request)
    visitor.post("/batch/new", upload([1], name="sums"))

    def count_and_then_finish(*arguments):
        study = find_study(*arguments)
        go_on.set()
        visitor.wait()
        return study

    monkeypatch.setattr(batches, "find_study", count_and_then_finish)
    assert ["data-stale" in visitor.get("/batch", name="sums").text for _ in "12"] == [True, False]


def test_a_name_used_again_keeps_its_questions_and_asks_only_the_new(visitor, server):
    submit(visitor, "/batch/new", upload([1, 2], name="sums"))
    submit(visitor, "/batch/new", upload([2, 3], name="sums"))
    assert len(server.requests) == 3
    (sheet, *_) = read_workbook(visitor, "sums").values()
    assert list(sheet["topic"]) == ["set 1", "set 0", "set 1"]
    assert [int(each) for each in sheet["answer"]] == [2, 4, 6]
    assert len(visitor.read("/batch", name="sums").select("tbody tr")) == 3


def test_the_same_questions_with_no_name_are_one_study(visitor, server):
    form = {"questions": "What is 1 plus 1?\r\nWhat is 2 plus 2?"}
    assert submit(visitor, "/batch/new", form) == submit(visitor, "/batch/new", form)
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    ("address", "content", "cause"),
    [
        ("/batch/new", b"a,b\n1,2\n", "is headed “question”"),
        ("/batch/new", b"question,other\nWhy?,2\n", "same columns"),
        ("/compare/new", write_sums([1]), "another kind"),
    ],
)
def test_a_bad_file_under_an_old_name_changes_nothing(visitor, address, content, cause):
    submit(visitor, "/batch/new", upload([1, 2], name="sums"))
    form = {"file": (io.BytesIO(content), "q.csv"), "name": "sums", "styles": ["tools", "json"]}
    refused = visitor.post(address, form | {"repeats": 1})
    assert refused.status_code == 400 and cause in refused.text and "`" not in refused.text
    screen = visitor.read("/batch", name="sums")
    assert "2 of 2 answers" in screen.text and not screen.select("[role=alert]")


def test_a_comparison_used_again_keeps_its_styles(visitor, server):
    for styles in (["tools", "react"], ["json"]):
        submit(visitor, "/compare/new", upload([1, 2], name="sums", styles=styles, repeats=1))
    assert list(visitor.site.load("sums").arms) == ["tools", "react", "json"]
    assert len(server.requests) == 6


@pytest.mark.parametrize("language", ["en", "zh"])
def test_a_verdict_on_five_arms_is_the_finding_and_one_caveat(visitor, language):
    styles = ["tools", "functions", "json", "direct", "react"]
    submit(visitor, "/compare/new", upload(range(1, 13), name="sums", styles=styles, repeats=1))
    visitor.language = language
    screen = visitor.read("/compare", name="sums")
    verdict = read_words(screen.select_one(".ra-verdict"))
    assert len(re.findall(r"\. |。", verdict + " ")) == 4 and "rescore" not in verdict
    if language == "en":
        assert verdict.startswith("tools, functions, json and direct each beat react by 100 points")
        assert verdict.count("12 answers") == 1
    else:
        assert set(re.findall("[a-z]+", verdict)) == set(styles)
    assert screen.select(".ra-failures tbody tr")[-1].select("td")[-2].text == "12"


@pytest.mark.parametrize("store", sorted(path.name for path in FIXTURES.glob("*.sqlite")))
def test_all_that_any_version_stored_opens_and_downloads(flags, home, store, server):
    server.otherwise = says("Unused.")
    home.mkdir(exist_ok=True)
    shutil.copy(FIXTURES / store, home / "store.sqlite")
    visitor = Visitor(flags)
    studies, chat = visitor.read("/studies"), visitor.read("/")
    links = studies.select(".item a.button, .item .menu a") + chat.select(".thread > a")
    assert links and "damaged" not in studies.text
    for link in links:
        response = visitor.get(link["href"])
        assert response.status_code == 200, (link["href"], response.text[-900:])
    visitor.site.close()
