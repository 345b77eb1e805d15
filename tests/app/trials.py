"""Three short trials, and a model that reads them."""

import json
import re

from tests.chat_server import prompt_of, says
from tests.documents.samples import pdf

TRIALS = {"Kim": (12, 140, 31, 150), "Lee": (23, 210, 44, 205), "Roy": (17, 90, 19, 95)}
SENTENCES = {
    "deaths": "There were {} deaths with the drug.",
    "n": "In all, {} patients were given the drug.",
    "control_deaths": "There were {} deaths with placebo.",
    "control_n": "In all, {} patients were given placebo.",
}
COLUMNS = {
    "deaths": (int, "Deaths with the drug"),
    "n": (int, "Patients given the drug"),
    "control_deaths": (int, "Deaths with placebo"),
    "control_n": (int, "Patients given placebo"),
}
OTHERS = {
    "blinded": {"value": True, "quote": "The trial was blinded."},
    "dose": {"value": 999.0, "quote": "The dose was 999 mg."},
    "drugs": {"value": ["aspirin"], "quote": "The drugs were aspirin."},
    "funder": {"value": None, "quote": None},
}
TITLE = "The {} trial of a drug against placebo in adults who have had a heart attack"
POOLING = {"measure": "RR", "model": "random", "events": "deaths", "n": "n"}
POOLING |= {"control_events": "control_deaths", "control_n": "control_n"}


def write_papers(folder):
    entries = []
    for year, (author, figures) in enumerate(TRIALS.items(), 2019):
        results = "\n".join(map(str.format, SENTENCES.values(), figures))
        methods = "\n".join(filter(None, (each["quote"] for each in OTHERS.values())))
        (folder / f"{author}.pdf").write_bytes(pdf(f"The {author} trial.\n{methods}", results))
        fields = f"author={{{author}, A}}, year={year}, title={{{TITLE.format(author)}}}"
        entries.append(f"@article{{{author}, {fields}, file={{{author}.pdf}}}}")
    (folder / "refs.bib").write_text("\n".join(entries))
    return folder


def list_asked(request):
    """The author whose paper a request is about, and the columns that it asks for."""
    prompt = prompt_of(request)
    author = next((name for name in TRIALS if f"{name}.pdf" in prompt), "Kim")
    return author, re.findall(r'(?m)^- "(\w+)" \(', prompt)


def reply(request):
    """Each cell is right but Roy's deaths, for which it makes up a quotation."""
    author, asked = list_asked(request)
    if not asked:
        return says("The trial compared the drug with placebo [1].")
    figures = zip(SENTENCES.items(), TRIALS[author], strict=True)
    cells = OTHERS | {name: {"value": n, "quote": form.format(n)} for (name, form), n in figures}
    if author == "Roy":
        cells["deaths"] = {"value": 16, "quote": "Just 16 died."}
    if "make one row for" not in prompt_of(request):
        return says(json.dumps({name: cells[name] for name in asked}))
    rows = [cells | {"outcome": {"value": each, "quote": ""}} for each in ("death", "stroke")]
    return says(json.dumps({"rows": [{name: row[name] for name in asked} for row in rows]}))


def fill_form(columns, **fields):
    """The form for a table with these columns."""
    kinds = {int: "integer", float: "number", bool: "boolean", str: "string"}
    types, abouts = [kinds[kind] for kind, _ in columns.values()], [a for _, a in columns.values()]
    return {"column": list(columns), "type": types, "about": abouts, **fields}


def submit(visitor, address, form=None, /, **arguments):
    """Send a form, wait for its work, and give the address that it leads to."""
    response = visitor.post(address, form, **arguments)
    assert response.status_code == 200, response.text
    visitor.wait()
    return response.json["go"]
