"""The chat page, in Chromium, served by the real command."""

import io
import re
import signal
import subprocess
import sys
import threading
import time
import zipfile
from contextlib import suppress

import httpx
import openpyxl
import psutil
import pytest
from playwright.sync_api import expect

from tests.chat_server import Failure, answers, calls, prompt_of, says
from tests.ports import free_port, wait_for
from tests.studies.scripts import echo, style_of

pytestmark = [pytest.mark.xdist_group("app"), pytest.mark.timeout(300)]
expect.set_options(timeout=60_000)

PLOT = """import pandas as pd
fares = pd.read_csv('票价.csv')
fares.plot()
(fares * 2).to_csv('doubled.csv', index=False)
print(fares.fare.mean())"""


class App:
    def __init__(self, *flags):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.command = [sys.executable, "-m", "research_assistant", "app", "--offline", *flags]
        self.command += ["--port", str(self.port)]
        self.start()

    def start(self):
        self.process = subprocess.Popen(self.command, stderr=subprocess.PIPE, text=True)
        printed = next(line for line in self.process.stderr if "?token=" in line)
        self.address = printed.split()[-1]
        threading.Thread(target=sys.stderr.writelines, args=[self.process.stderr]).start()
        wait_for(self.port, self.process)

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        self.process.wait(60)

    def descendants(self):
        found = []
        for child in psutil.Process(self.process.pid).children(recursive=True):
            with suppress(psutil.Error):
                found += [child] if child.status() != "zombie" else []
        return found


@pytest.fixture
def app(server, sample, home):
    running = App("--workspace", sample, "--home", home, "--model", "m", "--base-url", server.url)
    yield running
    running.stop()


def ask(page, question):
    box = page.get_by_test_id("stChatInputTextArea")
    box.fill(question)
    page.get_by_test_id("stChatInputSubmitButton").click()


def button(page, name):
    return page.get_by_role("button", name=re.compile(name))


def downloaded(page, name):
    with page.expect_download() as download:
        button(page, name).click()
    return download.value.path().read_bytes()


def choose(page, label, option):
    page.get_by_role("combobox", name=label).click()
    page.get_by_role("option", name=option, exact=True).click()


def test_a_csv_a_plot_a_download_and_the_thread_after_a_restart(app, page, server):
    server.script(calls("tools", "execute_python_code", code=PLOT), says("平均票价是 3.5 [1]。"))
    page.goto(app.address)
    expect(button(page, "How many rows")).to_be_visible()
    file = {"name": "票价.csv", "mimeType": "text/csv", "buffer": b"fare\n3\n4\n"}
    page.locator("input[type=file]").set_input_files(file)
    expect(page.get_by_test_id("stChatInputSubmitButton")).to_be_enabled()
    ask(page, "Plot the fares")
    expect(page.locator(".ra-figure img")).to_be_visible()
    assert downloaded(page, "doubled.csv").split() == [b"fare", b"6", b"8"]
    button(page, "Download").click()
    assert "answer.bib" in zipfile.ZipFile(io.BytesIO(downloaded(page, "LaTeX"))).namelist()

    app.stop()
    app.start()
    page.goto(app.address)
    button(page, "Plot the fares").click()
    expect(page.locator(".ra-text")).to_contain_text("平均票价是 3.5")
    expect(page.locator(".ra-figure img")).to_be_visible()
    choose(page, "Style", "react")
    server.script(answers("react", r"So $\frac{7}{2}$."))
    ask(page, "As a fraction?")
    expect(page.locator(".ra-text mfrac")).to_be_visible()
    assert style_of(server.requests[-1]) == "react" and "3.5" in prompt_of(server.requests[-1])
    button(page, "Delete this thread").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(button(page, "Plot the fares")).to_have_count(0)


def test_tabs_are_apart_and_a_question_can_be_stopped_and_a_closed_tabs_kernel_ends(
    app, page, server
):
    python = "execute_python_code"
    server.script(calls("tools", python, code="kept = 6 * 7"), says("Done."))
    other = page.context.new_page()
    other.goto(app.address)
    ask(other, "Keep a secret")
    expect(other.locator(".ra-text")).to_have_text("Done.")
    server.script(calls("tools", python, code="kept"), calls("tools", python, code="while 1: pass"))
    page.goto(app.address)
    ask(page, "What is kept?")
    expect(page.get_by_text("while 1: pass")).to_be_visible()
    assert "NameError" in prompt_of(server.requests[-1]) and "secret" not in prompt_of(
        server.requests[-1]
    )
    button(page, "Stop").click()
    expect(page.get_by_text("Stopped.")).to_be_visible()
    assert app.descendants()
    page.close()
    other.close()
    while app.descendants():  # The test's own time limit ends this.
        time.sleep(0.2)


def test_markup_stays_inert_errors_are_messages_and_other_sites_are_refused(app, page, server):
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
    ask(page, "Again")
    expect(page.get_by_test_id("stAlert")).to_contain_text("![a](")
    assert "Traceback" not in page.content() and page.evaluate("window.ran") is None
    assert all(url.startswith((app.url, "data:", "blob:")) for url in requested)

    cookie = "; ".join(f"{each['name']}={each['value']}" for each in page.context.cookies())

    def status(path="/", **headers):
        headers = {"Cookie": cookie} | headers
        return httpx.get(app.url + path, headers=headers, trust_env=False).status_code

    socket = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
    socket["Sec-WebSocket-Key"] = "AAAAAAAAAAAAAAAAAAAAAA=="
    assert status("/_stcore/stream", Origin=app.url, **socket) == 101
    assert status("/_stcore/stream", Origin=server.origin, **socket) == 403
    assert status(Host="rebound.invalid") == 403
    assert status("/_stcore/stream", Origin=app.url, Cookie="a=b", **socket) == 403
    routes = ["/", "/?token=", "/?token=wr%C3%B6ng", "/library", "/media/a.png", "/_stcore/health"]
    assert {status(route, Cookie="a=b") for route in routes} == {403}
    upload = httpx.put(f"{app.url}/_stcore/upload_file/a/b", trust_env=False)
    assert upload.status_code == 403 and "token" in upload.text
    assert "set-cookie" not in upload.headers
    policy = httpx.get(app.address, trust_env=False).headers["content-security-policy"]
    assert "frame-ancestors 'none'" in policy
    listening = psutil.Process(app.process.pid).net_connections()
    assert {each.laddr.ip for each in listening} == {"127.0.0.1"}
    second = subprocess.run(app.command, capture_output=True, text=True)
    assert second.returncode == 2 and "--port" in second.stderr


def test_two_styles_the_library_and_tables(app, page, server, make):
    server.otherwise = lambda request: answers(style_of(request), f"By {style_of(request)}.")
    make().compare([{"question": "Who?", "expected": "tools"}], ["tools", "react"], name="whose")
    page.goto(app.address)
    choose(page, "Side by side with", "react")
    ask(page, "Who answers?")
    expect(page.locator(".ra-text")).to_have_text(["By tools.", "By react."])
    button(page, "Go on in this thread").last.click()
    expect(page.locator(".ra-text")).to_have_count(1)
    ask(page, "And now?")
    expect(page.locator(".ra-text")).to_have_text(["By react.", "By react."])

    page.get_by_role("link", name="Library").click()
    expect(page.get_by_text("With a problem: 0")).to_be_visible()
    page.get_by_label("Search the documents").fill("思维链")
    page.keyboard.press("Enter")
    expect(page.get_by_text("notes/chain_of_thought_zh.md").first).to_be_visible()

    go_on = threading.Event()
    server.otherwise = lambda request: go_on.wait(120) and echo(request)
    page.get_by_role("link", name="Tables").click()
    file = {"name": "q.csv", "mimeType": "text/csv", "buffer": "question\nOne?\n二?\n".encode()}
    page.locator("input[type=file]").set_input_files(file)
    expect(page.get_by_text("q.csv")).to_be_visible()
    button(page, "Answer them").click()
    expect(page.get_by_text("0 of 2 answers")).to_be_visible()
    page.reload()
    expect(page.get_by_text("0 of 2 answers")).to_be_visible()
    go_on.set()
    sheet = openpyxl.load_workbook(io.BytesIO(downloaded(page, "Download the workbook"))).active
    assert "About 二?" in [cell.value for cell in sheet[3]]

    server.otherwise = says('{"method": {"value": "ReAct", "quote": "ReAct"}}')
    page.get_by_role("tab", name="Extraction").click()
    page.get_by_label("Column 1").fill("method")
    page.get_by_role("textbox", name="Documents").fill("notes/react.md")
    button(page, "^Extract$").click()
    expect(page.get_by_text("1 value: 1 borne out")).to_be_visible()

    page.get_by_role("tab", name="Comparisons").click()
    choose(page, "Stored comparison", "whose")
    expect(page.get_by_text("2 arms · 1 question").first).to_be_visible()
