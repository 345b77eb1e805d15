"""An extraction as HTML: a table whose cells unfold to their evidence."""

from collections import Counter
from typing import Any

from research_assistant.display.markup import render
from research_assistant.studies.export import plain
from research_assistant.studies.extraction import Extraction

_ROWS = 50


def extraction_html(extraction: Extraction) -> str:
    cells = [cell for row in extraction.rows for cell in row.cells.values()]
    return render(
        "extraction",
        extraction=extraction,
        rows=extraction.rows[:_ROWS],
        statuses=Counter(row.status for row in extraction.rows).most_common(),
        filled=sum(cell.value is not None for cell in cells),
        supported=sum(bool(cell.supported) for cell in cells),
        shown=_shown,
    )


def _shown(value: Any) -> str:
    value = plain(value)
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)
