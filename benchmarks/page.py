"""How quickly the page answers, in Chromium, served by the real command.

python -m benchmarks.page DATA

DATA has `screening/`, with the eight reviews. CPU time is the server's and the browser's together,
and says more than elapsed time where the machine is busy.
"""

import argparse
import shutil
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlencode

import pandas as pd
import psutil
from playwright.sync_api import Page, sync_playwright

from benchmarks.screening import CRITERIA
from research_assistant import ResearchAssistant
from tests.app import trials
from tests.app.running import App
from tests.browser import FLAGS
from tests.chat_server import ChatServer, calls, says
from tests.documents.samples import pdf

RECORDS, ROWS, TURNS, CLICKS = 5000, 1000, 100, 20
REVIEW = "Bannach-Brown_2019"

Times = list[tuple[float, float]]
"""Elapsed and CPU seconds."""


def measure_screening(data: Path) -> None:
    """From a click on Include or Exclude to the next record, among 5,000 real ones."""
    files = sorted((data / "screening").glob("*.csv.gz"), key=lambda file: REVIEW not in file.name)
    frames = [pd.read_csv(file).assign(review=file.name) for file in files]
    records = pd.concat(frames, ignore_index=True).head(RECORDS)
    wanted = records["included"].astype(bool) & records["review"].str.contains(REVIEW)

    def mark(page: Page, times: Times) -> None:
        is_wanted = wanted[int(page.locator("[name=record]").input_value())]
        button = page.locator(".include" if is_wanted else ".exclude")
        with record_time(times), page.expect_navigation():
            button.click()

    with tempfile.TemporaryDirectory() as folder:
        home, export = Path(folder, "home"), Path(folder, "records.csv")
        records[["title", "abstract"]].to_csv(export, index_label="id")
        with ResearchAssistant(home=home, offline=True) as assistant:
            screening = assistant.screen(export, CRITERIA[REVIEW], name="large")
        with open_page(home) as (app, page):
            for marks in (0, 4000):
                for id_ in screening.next(marks)["id"] if marks else ():
                    screening.mark(id_, bool(wanted[int(id_)]))
                for pause in (0, 10):
                    app.restart()
                    time.sleep(pause)
                    with record_time(opening := []):
                        page.goto(f"{app.url}/screen?name=large")
                    report(f"{marks:,} marked, opening {pause} s after a restart", opening)
                clicks: Times = []
                for _ in range(CLICKS):
                    mark(page, clicks)
                report(f"{marks:,} marked, the first click", clicks[:1])
                report(f"{marks:,} marked, {CLICKS} clicks", clicks)


def measure_table(data: Path) -> None:
    """Opening a table of 1,000 PDFs and four columns, opening a cell, and correcting one."""
    with tempfile.TemporaryDirectory() as folder, closing(ChatServer()) as server:
        home, papers = Path(folder, "home"), Path(folder, "papers")
        papers.mkdir()
        for number in range(ROWS):  # No paper has the model's quotations, so every cell is flagged.
            (papers / f"{number}.pdf").write_bytes(pdf(f"Trial {number} had {number % 90} deaths."))
        server.otherwise = trials.reply
        settings = {"model": "scripted", "base_url": server.url, "offline": True}
        with ResearchAssistant(home=home, workspace=papers, **settings) as assistant:
            assistant.extract(trials.COLUMNS, name="large")
        times: dict[str, Times] = defaultdict(list)
        with open_page(home, workspace=papers) as (app, page):
            for turn in range(6):
                with record_time(times["opening it again" if turn else "opening it first"]):
                    page.goto(f"{app.url}/extract?name=large")
                with record_time(times["opening a cell"]):
                    page.locator("td a").nth(turn).click()
                    page.locator("#panel[open] img").wait_for()
            for _ in range(CLICKS):
                heading = page.locator("#panel h1").element_handle()
                page.get_by_label("Correct it to").fill("25")
                with record_time(times["correcting one, until the next is shown"]):
                    page.get_by_role("button", name="Save").click()
                    heading.wait_for_element_state("hidden")
                    page.locator("#panel img").wait_for()
            for label, address in [
                ("the form with every file", "/extract/new?"),
                ("the forest plot", f"/extract/pool?name=large&{urlencode(trials.POOLING)}"),
            ]:
                with record_time(times[label]):
                    page.goto(app.url + address)
        for label, each in times.items():
            report(f"{ROWS:,} rows, {label}", each)


def measure_thread(data: Path) -> None:
    """Opening a thread of 100 turns that each searched and cited, and asking once more."""
    with tempfile.TemporaryDirectory() as folder, closing(ChatServer()) as server:
        home, papers = Path(folder, "home"), Path(folder, "papers")
        papers.mkdir()
        search = calls("tools", "search_academic", query="deaths with the drug")
        answer = says("There were 12 deaths with the drug [1]. " * 10)
        server.otherwise = lambda asked: (
            answer if asked["messages"][-1]["role"] == "tool" else search
        )
        settings = {"model": "scripted", "base_url": server.url, "workspace": papers}
        trials.write_papers(papers)
        with ResearchAssistant(home=home, thread="long", offline=True, **settings) as assistant:
            for turn in range(TURNS):
                assistant.ask(f"How many died, for the {turn}th time?")
        times: dict[str, Times] = defaultdict(list)
        with open_page(home, **settings) as (app, page):
            for turn in range(6):
                with record_time(times["opening it"]):
                    page.goto(f"{app.url}/?thread=long")
                page.get_by_role("textbox", name="Question").fill(f"Once more, {turn}?")
                with record_time(times["asking, until the answer is shown"]):
                    page.keyboard.press("Enter")
                    page.locator(".turn", has_text=f"more, {turn}?").locator(".answer").wait_for()
                with record_time(times["showing earlier turns"]):
                    shown = page.locator(".turn").count()
                    page.get_by_text("Show earlier turns").click()
                    page.locator(".turn").nth(shown).wait_for()
        for label, each in times.items():
            report(f"{TURNS} turns, {label}", each)


@contextmanager
def open_page(home: Path, **flags: object) -> Iterator[tuple[App, Page]]:
    """The server, and a browser that it has let in."""
    app = App({"home": home, "workspace": tempfile.mkdtemp(dir=home.parent), **flags})
    try:
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(
                executable_path=shutil.which("chromium"), args=FLAGS
            )
            (page := browser.new_page()).goto(app.address)
            yield app, page
    finally:
        app.stop()


@contextmanager
def record_time(times: Times) -> Iterator[None]:
    before, began = read_cpu(), time.perf_counter()
    yield
    elapsed = time.perf_counter() - began
    times.append((elapsed, sum(now - before.get(pid, 0) for pid, now in read_cpu().items())))


def read_cpu() -> dict[int, float]:
    used = {}
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            used[child.pid] = sum(child.cpu_times()[:2])
    return used


def report(label: str, times: Sequence[tuple[float, float]]) -> None:
    parts = [
        f"{name} {statistics.median(each):.2f} s" + f" (slowest {max(each):.2f})" * (len(each) > 1)
        for name, each in zip(("elapsed", "CPU"), zip(*times, strict=True), strict=True)
    ]
    print(f"{label}: {', '.join(parts)}", flush=True)


MEASURES = {"screening": measure_screening, "table": measure_table, "thread": measure_thread}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=MEASURES)
    arguments = parser.parse_args()
    for name in [arguments.only] if arguments.only else MEASURES:
        print(name)
        MEASURES[name](arguments.data)


if __name__ == "__main__":
    main()
