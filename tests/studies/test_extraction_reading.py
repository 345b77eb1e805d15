"""An empty cell says "Not reported." only if the whole document was read."""

import json
import re
import sqlite3
from contextlib import closing
from dataclasses import replace
from io import BytesIO

import openpyxl
import pandas as pd
import pytest
from PIL import Image, ImageDraw

from research_assistant.documents import ocr
from research_assistant.runtime.arm import Arm
from research_assistant.studies.extraction.row import _Reading
from tests.chat_server import Failure, prompt_of, says
from tests.documents.printing import at, writer

N = {"n": (int, "Sample size")}
FACT = "We enrolled 64 adults."


def read(request):
    found = re.search(r"We enrolled (\d+) adults", prompt_of(request))
    return says(json.dumps({"n": found and {"value": found[1], "quote": found[0]}}))


def write_paper(folder, paragraphs, fact_at=None):
    """The paragraphs have the column's words and the fact has none, so no search finds it."""
    lines = [
        f"Mark{n}x. " + "The sample size of lichens is hard to tell. " * 22
        for n in range(paragraphs)
    ]
    if fact_at is not None:
        lines[fact_at] = f"Mark{fact_at}x. {'Granite is old. ' * 60}{FACT}"
    (folder / "paper.md").write_text("\n\n".join(lines))


def list_seen(requests):
    return {int(n) for request in requests for n in re.findall(r"Mark(\d+)x", prompt_of(request))}


def list_notes(table, tmp_path):
    """What each way of looking at the table says of its one cell."""
    book = openpyxl.load_workbook(table.save(tmp_path / "t.xlsx"))
    return [
        table.evidence().note[0],
        book["evidence"]["G2"].value,
        table._repr_html_(),
        pd.read_csv(table.save(tmp_path / "t.csv")).not_read[0],
        json.loads(table.save(tmp_path / "t.jsonl").read_text())["not_read"],
    ]


@pytest.fixture
def extract(make, server):
    server.otherwise = read
    return lambda columns=N, **settings: make(**settings).extract(columns, "paper.*", name="t")


def test_a_long_document_is_read_whole_when_the_context_allows(extract, server, folder):
    write_paper(folder, 240, 200)
    assert extract(context_tokens=1_000_000).to_frame().n[0] == 64
    assert len(server.requests) == 1 and list_seen(server.requests) == set(range(240))


def test_parts_are_read_until_the_value_is_found_and_they_replay(extract, server, folder, tmp_path):
    write_paper(folder, 60, 30)
    table = extract(context_tokens=4096, record=tmp_path / "r.jsonl")
    assert table.evidence()[["value", "supported", "note"]].values.tolist() == [[64, True, ""]]
    assert set(range(31)) <= list_seen(server.requests) < set(range(40))
    assert table.usage.requests == len(server.requests) > 1
    assert extract(replay=tmp_path / "r.jsonl").evidence().equals(table.evidence())


def test_not_reported_comes_after_the_last_part(extract, server, folder):
    write_paper(folder, 30)
    assert extract(context_tokens=4096).evidence().note[0] == "Not reported."
    assert list_seen(server.requests) == set(range(30))


def test_text_with_no_breaks_is_cut_to_fit(extract, server, folder):
    (folder / "paper.md").write_text("地衣" * 3000 + FACT, encoding="utf-8")
    assert extract(context_tokens=1024).to_frame().n[0] == 64
    assert max(len(prompt_of(request).encode()) for request in server.requests) < 1024 * 3


def test_a_server_with_less_context_than_is_assumed_gets_smaller_parts(extract, server, folder):
    write_paper(folder, 60, 55)
    too_long = Failure(400, "This model's maximum context length is 8192 tokens.")
    server.otherwise = lambda r: too_long if len(prompt_of(r)) > 20_000 else read(r)
    assert extract().to_frame().n[0] == 64


@pytest.mark.parametrize(
    ("kind", "guess", "value"),
    [
        (int, {"value": 3, "quote": "made up"}, 64),
        (bool, {"value": False, "quote": "lichens"}, True),
    ],
)
def test_a_guess_from_an_early_part_gives_way(extract, server, folder, kind, guess, value):
    write_paper(folder, 20, 15)
    fact = {"value": value, "quote": FACT}
    server.otherwise = lambda r: says(json.dumps({"n": fact if FACT in prompt_of(r) else guess}))
    assert extract({"n": (kind, "Enrolled")}, context_tokens=4096).to_frame().n[0] == value


def test_a_part_that_fails_fails_the_row_and_the_others_are_counted(extract, server, folder):
    write_paper(folder, 30)
    server.script(read, read, Failure(400, "No."))
    table = extract(context_tokens=4096)
    assert table.evidence().empty and table.errors and table.usage.requests == 2


def test_max_cost_covers_all_the_parts(extract, server, folder):
    write_paper(folder, 60)
    table = extract(model="gpt-4o", base_url=server.url, context_tokens=4096, max_cost=0.0005)
    assert list(table.to_frame().status) == ["budget"] and len(server.requests) == 2


def test_the_embedded_model_reads_the_best_passages_and_says_so(
    extract, server, folder, tmp_path, monkeypatch
):
    write_paper(folder, 40, 30)
    usual = Arm.model.fget
    monkeypatch.setattr(Arm, "model", property(lambda arm: replace(usual(arm), embedded=True)))
    for note in list_notes(extract({"n": (str, "Sample size")}), tmp_path):
        assert "Only the best passages" in note and "not reported" not in note.lower()
    assert len(server.requests) == 1


def test_a_recording_of_a_hosted_models_best_passages_replays(
    extract, folder, tmp_path, monkeypatch
):
    write_paper(folder, 40, 30)
    with monkeypatch.context() as patch:
        patch.setattr(_Reading, "fill", _Reading._read_best_passages)
        extract(context_tokens=4096, record=tmp_path / "r.jsonl")
    assert "Only the best passages" in extract(replay=tmp_path / "r.jsonl").evidence().note[0]


def test_a_page_that_could_not_be_read_is_named(extract, folder, tmp_path, monkeypatch):
    monkeypatch.setattr(ocr, "has_ocr", lambda: False)
    picture, scan = Image.new("L", (300, 80), 240), BytesIO()
    ImageDraw.Draw(picture).text((20, 20), FACT, font_size=22)
    picture.save(scan, "PDF")
    (pdf := writer(at(50, 700, "A study of bees"))).append(scan)
    pdf.write(folder / "paper.pdf")
    for note in list_notes(extract(), tmp_path):
        assert "not read on page 2" in note and "not reported" not in note.lower()


def test_an_earlier_releases_empty_cell_is_kept_and_claims_no_more(extract, server, folder, home):
    write_paper(folder, 1)
    extract()
    with closing(sqlite3.connect(home / "store.sqlite")) as store, store:
        store.execute("UPDATE runs SET answer = json_remove(answer, '$.value.n.unread')")
    assert "may have read only part" in extract().evidence().note[0] and len(server.requests) == 1


def test_usage_counts_the_cells_of_a_document_that_has_changed(extract, folder):
    write_paper(folder, 1)
    extract()
    write_paper(folder, 2)
    assert extract().usage.requests == 2


def test_a_document_in_an_old_format_gets_a_row(extract, folder):
    write_paper(folder, 1)
    (folder / "paper.doc").write_bytes(bytes.fromhex("d0cf11e0a1b11ae1") + bytes(600))
    assert list(extract().errors) == ["paper.doc"]


def test_a_list_has_the_items_of_every_part(extract, server, folder):
    def read_sites(request):
        found = re.search(r"We visited (\w+)", prompt_of(request))
        return says(json.dumps({"sites": found and {"value": [found[1]], "quote": found[0]}}))

    server.otherwise = read_sites
    filler = "Granite is old.\n\n" * 1500
    (folder / "paper.md").write_text(f"We visited Leith.\n\n{filler}We visited Perth.")
    table = extract({"sites": (list[str], "Sites visited")}, context_tokens=4096)
    assert table.evidence()[["value", "supported"]].values.tolist() == [[["Leith", "Perth"], True]]
