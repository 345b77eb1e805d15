import csv

import pytest

from research_assistant import ResearchAssistant


@pytest.fixture
def notices():
    return []


@pytest.fixture
def assistant(home, notices):
    def listen(report):
        notices.extend([report.text] if report.kind == "notice" else [])

    with ResearchAssistant(home=home, offline=True, listener=listen) as made:
        yield made


@pytest.fixture
def papers():
    """Forty made-up records, of which every eighth is about wolves."""
    places = ["marsh", "orchard", "glacier", "harbour", "desert", "canyon", "meadow", "lagoon"]
    things = ["Soil acidity", "Tourist spending", "Wind speed", "Lichen growth", "Radio noise"]
    return [
        {
            "id": n + 1,
            "title": f"{'Wolves and ' * (n % 8 == 3)}{things[n % 5]} in the {places[n % 8]}",
            "authors": f"Author{chr(97 + n % 26) * 3}{n // 26 * 'x'}, A.",
            "year": 1980 + n,
            "doi": f"10.5555/made-up.{n}",
            "abstract": f"We studied {'wolves' if n % 8 == 3 else things[n % 5]} at site {n}.",
        }
        for n in range(40)
    ]


@pytest.fixture
def export(tmp_path):
    def write(name, rows):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        return path

    return write


@pytest.fixture
def screen(assistant):
    def open_screening(files="a.csv", include=("Wolves",)):
        return assistant.screen(files, include, ["Protocol only"], name="wolves")

    return open_screening


@pytest.fixture
def screening(screen, export, papers):
    export("a.csv", papers)
    return screen()
