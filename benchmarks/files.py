"""How many sample files `manage_files` reads or explains, and whether CSV rows are exact.

python -m benchmarks.files FOLDER    (FOLDER holds expected.jsonl)

With the `ocr` extra, a scan must be read and marked as OCR; without it, explained.
"""

import json
import sys
import tempfile
import unicodedata
from pathlib import Path

from research_assistant.documents import read_tables
from research_assistant.documents.ocr import has_ocr
from research_assistant.tools.base import ToolContext
from research_assistant.tools.files import FilesTool
from research_assistant.workspace import Workspace


def normalised(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).split())


def has_rows(path: Path, expected: list[dict[str, str]]) -> bool:
    header, *rows = read_tables(path)[0].rows
    return [dict(zip(header, row, strict=True)) for row in rows] == expected


def main(folder: Path) -> None:
    cases = [json.loads(line) for line in (folder / "expected.jsonl").read_bytes().splitlines()]
    passed = 0
    with tempfile.TemporaryDirectory() as outputs:
        context = ToolContext(
            workspace=Workspace(folder), outputs=Path(outputs), offline=True, max_chars=10**8
        )
        tool = FilesTool(context=context)
        for case in cases:
            text = normalised(tool.invoke({"action": "read", "filepath": case["file"]}))
            wanted = case.get("must_contain") or ["Error:", case["must_explain"]]
            if case.get("must_explain") == "scanned" and has_ocr():
                wanted = ["Read by OCR"]
            missing = [each for each in wanted if normalised(each) not in text]
            passed += not missing
            if missing:
                print(f"{case['file']} lacks {missing}: {text[:150]}")
    exact = [has_rows(folder / case["file"], case["rows"]) for case in cases if "rows" in case]
    print(f"Read or explained: {passed} of {len(cases)}")
    print(f"CSV files with exactly the expected rows: {sum(exact)} of {len(exact)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
