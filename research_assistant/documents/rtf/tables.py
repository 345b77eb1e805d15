"""RTF's tables, rebuilt from rows that each give the right edges of their cells."""

from bisect import bisect_right

from research_assistant.documents.notation.markdown_tables import Joins, write_merged
from research_assistant.documents.rtf.syntax import Word

# In twentieths of a point: the edges of one column differ a little from row to row.
_TOLERANCE = 30


class Rows:
    """The table that is being read."""

    def __init__(self) -> None:
        self.cells: list[str] = []
        self._edges: list[tuple[int, Joins | None]] = []
        self._joins: Joins | None = None
        self._rows: list[tuple[list[str], list[tuple[int, Joins | None]]]] = []

    def define(self, word: Word) -> None:
        match word.name:
            case "trowd":
                self._edges = []
            case "clmrg" | "clvmrg":
                self._joins = Joins.LEFT if word.name == "clmrg" else Joins.ABOVE
            case "cellx":
                self._edges = [*self._edges, (word.number or 0, self._joins)]
                self._joins = None
            case "row":
                self._rows.append((self.cells, self._edges))
                self.cells = []

    def take(self) -> str:
        """The rows so far as a table, or nothing if there are none."""
        rows, self._rows = self._rows, []
        grid: list[int] = []
        for edge in sorted({edge for _, edges in rows for edge, _ in edges}):
            if not grid or edge - grid[-1] > _TOLERANCE:
                grid.append(edge)
        # Rows with as many cells as each other share their columns, whatever their widths.
        is_even = len({len(cells) for cells, _ in rows}) == 1
        places = []
        for cells, edges in rows:
            row: list[str | Joins] = []
            for n, text in enumerate(cells):
                edge, joins = edges[n] if n < len(edges) else (-1, None)
                row.append(joins if joins and not text.strip() else text)
                if not is_even:
                    row += [Joins.LEFT] * (bisect_right(grid, edge) - len(row))
            places.append(row)
        return write_merged(places) + "\n\n" if places else ""
