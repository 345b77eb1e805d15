"""The review notebook's own cells, from two exports to Word and LaTeX, on a scripted model."""

import json
import shutil
from pathlib import Path

import docx
import nbformat

from tests.chat_server import prompt_of, says

ROOT = Path(__file__).parents[2]
COLUMNS = ("infections", "patients", "placebo_infections", "placebo_patients")
TRIALS = {
    "Alpha 2016": (14, 152, 29, 149),
    "Beta 2018": (21, 204, 33, 198),
    "Gamma 2019": (3, 32, 8, 31),
    "Delta 2021": (16, 118, 18, 121),
    "Epsilon 2023": (0, 45, 6, 46),
}
QUOTES = {
    "alpha": (
        "Surgical site infection 14 (9.2) 29 (19.5)",
        "Fictamycin (n = 152) Placebo (n = 149)",
    ),
    "beta": ("21/204 participants (10.3%) assigned to fictamycin and in 33/198 (16.7%)",) * 2,
    "delta": ("Any SSI 18 (14.9%) 16 (13.6%)", "This left 121 and 118 patients, respectively"),
    "epsilon": (
        "none of the 45 patients in the fictamycin group, 4 of 44 (9.1%) in the "
        "antiseptic wash group and 6 of 46 (13.0%) in the placebo group",
    )
    * 2,
    "gamma": (
        "Three patients in the fictamycin group developed an infection of the incision, "
        "compared with eight in the placebo group",
        "Thirty-two were allocated to fictamycin and thirty-one to placebo.",
    ),
}


def reply(request):
    prompt = prompt_of(request)
    study = next(s for s in TRIALS if f"{s.split()[0].lower()}.pdf" in prompt)
    if "fill in these fields" not in prompt:
        return says(f"{study} had {TRIALS[study][0]} infections with fictamycin.")
    cells = zip(COLUMNS, TRIALS[study], QUOTES[study.split()[0].lower()] * 2, strict=True)
    found = {name: {"value": value, "quote": quote} for name, value, quote in cells}
    return says(json.dumps(found))


def test_it_goes_from_two_exports_to_word_and_latex(server, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "data" / "review", tmp_path / "data" / "review")
    (folder := tmp_path / "notebooks").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("MODEL_NAME", "scripted")
    server.otherwise, names = reply, {}
    for cell in nbformat.read(ROOT / "notebooks" / "8_review.ipynb", as_version=4).cells:
        if cell.cell_type == "code":
            exec(cell.source, names)

    prisma = names["screening"].prisma()
    assert (prisma.identified, prisma.duplicates, prisma.excluded, prisma.included) == (
        24,
        7,
        12,
        5,
    )
    frame = names["table"].to_frame().set_index("study")
    corrected = TRIALS | {"Delta 2021": (16, 131, 18, 133)}
    rows = [(study, tuple(row)) for study, row in frame[list(COLUMNS)].iterrows()]
    assert rows == list(corrected.items())
    evidence = names["table"].evidence()
    assert set(evidence["state"]) == {"supported"} and evidence["confirmed_by"].notna().any()
    assert evidence.dropna(subset="corrected_by")["model_value"].tolist() == [118, 121]
    assert names["review"].status == "answered"
    word = docx.Document(names["word"])
    text = "\n".join(paragraph.text for paragraph in word.paragraphs)
    assert len(word.inline_shapes) == 1 and len(word.tables[0].rows) == 1 + len(TRIALS)
    assert f"{names['pooled'].estimate:.2f}" in text
    assert "confirmed by a person" in text and "Corrected in Delta 2021: all who were" in text
    for details in (
        "12(3), 201–202",
        "41(7), 655–656",
        "17(9), 870–871",
        "8(2), 114–115",
        "5(1), 33–34",
    ):
        assert text.count(details) == 1
    assert names["latex"].with_suffix(".bib").read_text().count("@article") == len(TRIALS)
