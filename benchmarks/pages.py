"""F1 of `fetch_web_page` on saved pages, against snippets that must and must not appear.

python -m benchmarks.pages FOLDER    (FOLDER holds labels.jsonl)
"""

import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

from research_assistant.tools.base import ToolContext
from research_assistant.tools.web.tool import PageTool
from research_assistant.workspace import Workspace


def main(folder: Path) -> None:
    labels = [json.loads(line) for line in (folder / "labels.jsonl").read_bytes().splitlines()]
    labels = [label for label in labels if (folder / label["file"]).exists()]
    counts: Counter[tuple[str, bool]] = Counter()
    unread = 0
    with tempfile.TemporaryDirectory() as outputs:
        context = ToolContext(
            workspace=Workspace(folder), outputs=Path(outputs), offline=True, max_chars=10**8
        )
        tool = PageTool(context=context)
        for label in labels:
            text = " ".join(tool.invoke({"url_or_filepath": label["file"]}).split())
            unread += text.startswith("Error:")
            for side in ("with", "without"):
                counts.update((side, " ".join(each.split()) in text) for each in label[side])
    right, missed, extra = counts["with", True], counts["with", False], counts["without", True]
    print(f"{len(labels)} pages, {unread} unread")
    print(f"precision {right / (right + extra):.3f}, recall {right / (right + missed):.3f}")
    print(f"F1 {2 * right / (2 * right + missed + extra):.3f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
