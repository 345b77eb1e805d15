"""Pooling an extraction, and its forest plot."""

import json
import re
from itertools import combinations

import pypdf
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from research_assistant import ResearchAssistantError
from research_assistant.review import pool
from tests.chat_server import prompt_of, says
from tests.documents.samples import pdf
from tests.review.test_pooling import COUNTS, KIM, MEANS, make_counts, make_means

COLUMNS = {
    "a": (int, "Deaths on the drug"),
    "n": (int, "Patients on the drug"),
    "c": (int, "Deaths on placebo"),
    "m": (int, "Patients on placebo"),
}


def read(request):
    """A model that copies the figures, but misreads 30 as 31."""
    found = re.findall(r"(?:Deaths|Patients) on (?:the drug|placebo): (\d+)", prompt_of(request))
    cells = {
        name: {"value": 31 if value == "30" else int(value), "quote": f"{words}: {value}"}
        for (name, (_, words)), value in zip(COLUMNS.items(), found, strict=True)
    }
    return says(json.dumps(cells))


@pytest.fixture
def table(make, server, tmp_path):
    (folder := tmp_path / "papers").mkdir()
    for name, figures in {"kim": (10, 100, 20, 101), "lee": (30, 120, 25, 110)}.items():
        lines = (f"{words}: {x}." for (_, words), x in zip(COLUMNS.values(), figures, strict=True))
        (folder / f"{name}.pdf").write_bytes(pdf(f"The {name} trial.", *lines))
    server.otherwise = read
    return make(workspace=folder).extract(COLUMNS)


def test_a_flagged_cell_is_named_and_each_row_leads_to_its_page(table, tmp_path):
    pooled = table.pool("RR", **COUNTS)
    (note,) = pooled.notes
    assert "flagged: `a` of" in note and "lee.pdf" in note and "kim.pdf" not in note
    assert list(pooled.to_frame().page) == [2, 2] and "kim.pdf#page=2" in pooled._repr_html_()
    for name in ("forest.svg", "forest.html"):
        assert 'href="./papers/kim.pdf#page=2"' in pooled.save(tmp_path / name).read_text()
    assert "kim.pdf#" not in pooled.save(tmp_path / "plain.svg", links=False).read_text()
    pooled.plot().savefig(tmp_path / "forest.pdf")
    links = {a["/A"]["/URI"] for a in pypdf.PdfReader(tmp_path / "forest.pdf").pages[0].annotations}
    assert links == {f"{(tmp_path / 'papers' / n).as_uri()}#page=2" for n in ("kim.pdf", "lee.pdf")}
    with pytest.raises(ResearchAssistantError, match="one of the documents"):
        pooled.save(tmp_path / "papers/kim.pdf")


def test_long_and_odd_names_stay_text_and_fit():
    rows = [KIM, ("A very long consortium " * 6, 0, 9, 2, 9), (r"<b>$\x$", 500, 90000, 3, 90000)]
    pooled = pool(make_counts(*rows, file="w" * 90 + ".pdf", page=3), "OR", **COUNTS)
    figure = pooled.plot()
    renderer, (axes,) = FigureCanvasAgg(figure).get_renderer(), figure.axes
    boxes = [text.get_window_extent(renderer) for text in figure.texts]
    assert not any(a.overlaps(b) for a, b in combinations([*boxes, axes.bbox], 2))
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert {r"<b>$\x$", "10/100", "510/90109"} <= {text.get_text() for text in figure.texts}
    assert axes.get_xscale() == "log" and "<b>$" not in pooled._repr_html_()
    diamond = axes.patches[0].get_xy()[:3, 0]
    assert list(diamond) == [pooled.ci_low, pooled.estimate, pooled.ci_high]


def test_a_difference_has_a_linear_axis():
    assert pool(make_means([1, 2], [1, 1]), "SMD", **MEANS).plot().axes[0].get_xscale() == "linear"


def test_a_corrected_cell_is_pooled_and_counts_as_settled(table):
    table.correct("lee.pdf", "a", 30)
    pooled = table.pool("RR", **COUNTS)
    assert list(pooled.to_frame().events) == [10, 30] and not pooled.notes
    table.correct("lee.pdf", "a", 300)
    with pytest.raises(ResearchAssistantError, match=r"lee\.pdf \(row 0\).*more events"):
        table.pool("RR", **COUNTS)
