"""A table's forest plot."""

import re

import pytest

from research_assistant.studies.extraction.poolings import load_poolings
from tests.app.running import read_words
from tests.app.trials import COLUMNS, POOLING, submit


def read_chosen(screen):
    options = screen.select(".pooling .card option[selected]")
    return {option.parent["name"]: option["value"] for option in options}


def test_columns_are_suggested_only_where_their_names_tell_and_nothing_is_drawn_unasked(
    visitor, table, make
):
    screen = visitor.read("/extract/pool", name="t")
    assert {"measure": "RR", "model": "random"} | read_chosen(screen) == POOLING
    assert "Check that each is under the right group" in screen.text
    assert not screen.select(".forest")
    make().extract({name: COLUMNS[name] for name in ("deaths", "n")}, "Kim.pdf", name="one")
    assert read_chosen(visitor.read("/extract/pool", name="one")) == {}


def test_the_plot_has_the_estimate_its_caveats_and_each_rows_page(visitor, table):
    table.correct("Kim.pdf", "deaths", 0)
    address = submit(visitor, "/extract/pool", POOLING, name="t")
    screen = visitor.read(address)
    pooled = table.pool("RR", events=("deaths", "control_deaths"), n=("n", "control_n"))
    assert f"Risk ratio {pooled.estimate:.2f} (95% confidence" in screen.text
    assert "Treated group: deaths, n. Control group: control_deaths, control_n." in screen.text
    flagged, zero = map(read_words, screen.select(".caveats li"))
    assert flagged == "It rests on cells that are flagged: “deaths” of Roy 2021"
    assert zero.startswith("A count is zero") and zero.endswith(": Kim 2019")
    lee = screen.select(".forest tbody tr")[1]
    assert visitor.read(lee.a["href"]).img["alt"] == "Page 2 of Lee.pdf"
    ticks = {tick.text: tick["style"] for tick in screen.select(".axis div span")}
    places = ticks["0.1"], lee.select_one(".square")["style"], ticks["1"]
    tenth, own, one = (float(re.search(r"[\d.]+", place)[0]) for place in places)
    assert 10 ** ((own - one) / (one - tenth)) == pytest.approx(23 / 210 / (44 / 205), rel=0.01)
    picture = visitor.get(screen.select(".menu a")[1]["href"]).data
    assert b"<svg" in picture and b"file:" not in picture
    assert visitor.get("/extract/pool", name="t").location == address


def test_only_a_plot_that_was_drawn_and_not_left_out_goes_to_a_report(visitor, table):
    visitor.read("/extract/pool", name="t", **POOLING)
    assert load_poolings(table) == []
    address = submit(visitor, "/extract/pool", POOLING | {"measure": "RD"}, name="t")
    assert "Risk difference of “deaths”" in visitor.read("/report/new", name="t").text
    submit(visitor, "/extract/pool/remove", {"plot": address}, name="t")
    assert load_poolings(table) == []


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"control_events": "deaths"}, "The column “deaths” is chosen twice."),
        ({"n": ""}, "Choose a column for each figure"),
        ({"events": "n", "n": "deaths"}, "Kim 2019: “n” is 140 and “deaths” is 12: more people"),
        ({"where.n": "7"}, "No row has the values that you ticked. Tick others."),
    ],
)
def test_a_refusal_is_in_plain_words(visitor, table, change, said):
    screen = visitor.read("/extract/pool", name="t", **POOLING | change)
    alert = read_words(screen.select_one("[role=alert]"))
    assert said in alert and not re.search("`|where|extraction", alert)
    assert not screen.select(".forest")


def test_rows_are_chosen_where_a_paper_has_several(visitor, make):
    columns = {"outcome": "The outcome", "blinded": (bool, "Blinded")} | COLUMNS
    make().extract(columns, name="t", rows="each outcome")
    screen = visitor.read(submit(visitor, "/extract/pool", POOLING, name="t"))
    assert "(use only some rows): Kim 2019, row 1 and Kim 2019, row 2" in read_words(screen)
    where = {"where.outcome": "stroke", "where.blinded": "True"}
    screen = visitor.read(submit(visitor, "/extract/pool", POOLING | where, name="t"))
    assert "Counted twice" not in screen.text and "“blinded” is: Yes." in screen.text
    assert {box["name"]: box["value"] for box in screen.select("[checked]")} == where
    links = screen.select(".forest tbody th a")
    assert len(links) == 3 and all("row=1" in link["href"] for link in links)
