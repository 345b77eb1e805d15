"""The chat, in Chromium, served by the real command."""

import io
import signal
import threading
import zipfile

import pytest
from playwright.sync_api import expect

from tests.app.running import button, download
from tests.chat_server import Failure, calls, prompt_of, says
from tests.studies.scripts import style_of

pytestmark = [pytest.mark.xdist_group("app"), pytest.mark.timeout(300)]

PYTHON = "execute_python_code"
FARES = {"name": "票价.csv", "mimeType": "text/csv", "buffer": b"fare\n3\n4\n"}
PLOT = """import pandas as pd
fares = pd.read_csv('票价.csv')
fares.plot()
(fares * 2).to_csv('doubled.csv', index=False)
print(fares.fare.mean())"""


def box(page):
    return page.get_by_role("textbox", name="Question")


def ask(page, question):
    box(page).fill(question)
    box(page).press("Enter")


def hold(server, reply):
    """Make the model wait until the event that is returned is set."""
    go_on = threading.Event()
    server.otherwise = lambda request: go_on.wait(200) and reply
    return go_on


def test_a_question_and_a_draft_go_on_through_a_reload_and_a_visit_elsewhere(app, page, server):
    go_on = hold(server, says("1. One\n   - Inner\n2. Two"))
    page.goto(app.address)
    page.get_by_label("Files").set_input_files(FARES)
    box(page).fill("List them")
    button(page, "Send").dblclick()
    expect(page.get_by_text("Working for")).to_be_visible()
    assert "thread=" in page.url and "token" not in page.url
    page.reload()
    expect(page.locator(".question")).to_have_text("List them票价.csv")
    expect(page.locator("#files")).to_contain_text("票价.csv")
    box(page).fill("And th")
    page.get_by_label("Files").set_input_files(FARES | {"name": "next.csv"})
    page.get_by_role("link", name="Studies").click()
    page.get_by_role("link", name="Chat").click()
    expect(page.get_by_text("Working for")).to_be_visible()
    expect(page.get_by_label("Files")).to_have_value("C:\\fakepath\\next.csv")
    box(page).press("End")
    go_on.set()
    expect(page.locator(".ra-text ol > li > ul > li")).to_have_css("list-style-type", "circle")
    expect(page.locator(".ra-text ol")).to_have_css("list-style-type", "decimal")
    page.keyboard.type("en?")
    expect(box(page)).to_have_value("And then?")
    expect(page.locator(".thread")).to_have_count(1)
    assert len(server.requests) == 1

    page.get_by_label("Files").set_input_files([FARES, FARES])
    box(page).press("Enter")
    expect(page.get_by_role("alert")).to_be_in_viewport()
    expect(page.get_by_role("alert")).to_contain_text("Two of the files are named “票价.csv”")
    expect(box(page)).to_have_value("And then?")
    button(page, "Send no file").click()
    expect(page.get_by_label("Files")).to_have_value("")


def test_the_thread_on_screen_goes_on_after_a_restart(app, page, server):
    server.script(calls("tools", PYTHON, code=PLOT), says("平均票价是 3.5 [1]。"))
    page.goto(app.address)
    page.get_by_label("Files").set_input_files(FARES)
    ask(page, "Plot the fares")
    expect(page.locator(".ra-figure img")).to_be_visible()
    with page.expect_download() as started:
        page.get_by_role("link", name="doubled.csv").click()
    assert started.value.path().read_bytes().split() == [b"fare", b"6", b"8"]
    saved = zipfile.ZipFile(io.BytesIO(download(page, "LaTeX")))
    assert "Plot-the-fares.bib" in saved.namelist()
    page.locator(".ra-cite").first.click()
    expect(page.get_by_role("dialog")).to_contain_text("fares.fare.mean()")
    page.keyboard.press("Escape")

    go_on = hold(server, says("Never sent."))
    ask(page, "As a fraction?")
    expect(page.get_by_text("Working for")).to_be_visible()
    app.restart(signal.SIGKILL)
    go_on.set()
    expect(page.get_by_text("This question has no answer yet.")).to_be_visible()
    expect(page.get_by_text("earlier calculations kept in memory are gone")).to_be_visible()
    server.otherwise = says(r"So $\frac{7}{2}$.")
    button(page, "Send again").click()
    expect(page.locator(".ra-text mfrac")).to_be_visible()
    assert "平均票价是 3.5" in prompt_of(server.requests[-1])
    expect(page.locator(".question").first).to_contain_text("票价.csv")
    expect(page.locator(".question").last).to_have_text("As a fraction?")


def test_variables_outlast_a_look_elsewhere_and_a_stopped_or_refused_question_is_kept(
    app, page, server
):
    server.script(calls("tools", PYTHON, code="kept = 6 * 7"), says("Done."), says("Other."))
    page.goto(app.address)
    ask(page, "Keep a secret")
    expect(page.locator(".ra-text")).to_have_text("Done.")
    page.get_by_role("link", name="New thread").click()
    ask(page, "Another")
    expect(page.locator(".ra-text")).to_have_text("Other.")
    assert "secret" not in prompt_of(server.requests[-1])
    page.get_by_role("link", name="Keep a secret").click()
    server.script(*(calls("tools", PYTHON, code=code) for code in ("kept + 1", "while 1: 0")))
    ask(page, "What is kept?")
    expect(page.get_by_text("while 1: 0")).to_be_visible()
    assert "43" in server.requests[-1]["messages"][-1]["content"]
    button(page, "Stop").click()
    expect(page.get_by_text("Stopped.")).to_be_visible()
    server.script(Failure(401, "No such key"), says("It is kept."))
    button(page, "Send again").click()
    expect(page.get_by_role("alert")).to_contain_text("No such key")
    button(page, "Send again").click()
    expect(page.locator(".ra-text")).to_have_text(["Done.", "It is kept."])

    other = page.context.new_page()
    other.goto(page.url)
    row = page.get_by_role("group", name="Keep a secret")
    row.locator("summary").click()
    row.get_by_label("Name").fill("秘密")
    button(row, "Rename").click()
    row = page.get_by_role("group", name="秘密")
    row.locator("summary").click()
    page.once("dialog", lambda dialog: dialog.accept())
    button(row, "Delete").click()
    expect(page.locator(".thread")).to_have_count(1)
    ask(other, "Still there?")
    expect(other.get_by_role("alert")).to_contain_text("This thread was deleted")
    other.reload()
    expect(other.locator(".thread")).to_have_count(1)


def test_markup_stays_text_and_nothing_is_loaded_from_elsewhere(app, page, server):
    address = f"{server.origin}/beacon"
    markup = f"![a]({address}) <img src={address} onerror=window.ran=1> **b**"
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    server.script(
        calls("tools", "search_academic", query=markup), says(markup), Failure(401, markup)
    )
    page.goto(app.address)
    ask(page, markup)
    expect(page.locator(".ra-text")).to_contain_text("<img src=")
    page.get_by_role("combobox", name="Style").select_option("react")
    ask(page, "Again")
    expect(page.get_by_role("alert")).to_contain_text("![a](")
    assert style_of(server.requests[-1]) == "react" and page.evaluate("window.ran") is None
    assert all(url.startswith((app.url, "data:")) for url in requested)

    button(page, "中文").click()
    expect(button(page, "重新发送")).to_be_visible()
