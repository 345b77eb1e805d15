"""Run the notebooks, each in a new folder, and fail on any error.

python notebooks/run.py [--record] [--save] [--keep FOLDER] [NAME ...]

A notebook that has a recording is replayed from it; the others use the embedded model.
"""

import argparse
import os
import shutil
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient

HERE = Path(__file__).resolve().parent
LIVE = {"2_how_it_works", "5_code_interpreter"}
"""These call the model outside the executor, which is not recorded."""


def run(path: Path, *, record: bool, save: bool, keep: Path | None) -> None:
    notebook = nbformat.read(path, as_version=4)
    recording = HERE / "recordings" / f"{path.stem}.jsonl"
    has_outputs = any(cell.get("outputs") for cell in notebook.cells)
    if not (record or has_outputs or recording.exists() or path.stem in LIVE):
        print("  Skipped: it has never been run. Pass --record --save.")
        return
    with tempfile.TemporaryDirectory() as name:
        folder, draft = Path(name, "notebooks"), Path(name, "draft.jsonl")
        folder.mkdir()
        shutil.copytree(HERE.parent / "data", Path(name, "data"))
        settings = {"RESEARCH_ASSISTANT_MODEL": "local"}
        if path.stem not in LIVE:
            tape = "RESEARCH_ASSISTANT_RECORD" if record else "RESEARCH_ASSISTANT_REPLAY"
            settings[tape] = str(draft if record else recording)
        client = NotebookClient(notebook, timeout=3600, record_timing=False)
        client.execute(cwd=folder, env=os.environ | settings)
        if draft.exists():
            shutil.copyfile(draft, recording)
        if keep:
            shutil.copytree(folder, keep, dirs_exist_ok=True)
    if save:
        # The new folder is gone, so links to its data go to the repository's.
        text = nbformat.writes(notebook).replace(f"{Path(name).resolve().as_uri()}/data", "../data")
        path.write_text(f"{text}\n", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the starts of the notebooks' names")
    parser.add_argument("--record", action="store_true", help="use the model, and record it anew")
    parser.add_argument("--save", action="store_true", help="keep the outputs")
    parser.add_argument("--keep", type=Path, help="a folder for the files that they write")
    options = parser.parse_args()
    for path in sorted(HERE.glob("*.ipynb")):
        if path.name.startswith(tuple(options.names) or ""):
            print(path.name, flush=True)
            run(path, record=options.record, save=options.save, keep=options.keep)


if __name__ == "__main__":
    main()
