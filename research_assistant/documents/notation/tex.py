"""TeX as the text that it prints, with Markdown's headings and tables."""

import logging
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from pylatexenc import latexwalker
from pylatexenc.latex2text import LatexNodes2Text
from pylatexenc.macrospec import EnvironmentSpec, MacroSpec

from research_assistant.documents.notation.equations import (
    Term,
    join_terms,
    make_fraction,
    make_root,
)
from research_assistant.documents.notation.list_numbers import BULLET, Counter, Level
from research_assistant.documents.notation.markdown_tables import Joins, write_merged
from research_assistant.documents.notation.marks import EDGE, mark_shift, mark_struck, remove_edges
from research_assistant.documents.notation.tex_expansion import expand_macros, restore_verbatim

# pylatexenc logs each fault in the source that it passes over.
logging.getLogger("pylatexenc").addHandler(logging.NullHandler())

_MACROS = {"heading": "{{", "multicolumn": "{{{", "multirow": "[{[{[{", "sout": "{", "st": "{"}
_MACROS["verb"] = ""  # A whole one never gets this far, and pylatexenc fails on a broken one.
_TABLES = {
    **dict.fromkeys(["tabular", "longtable", "supertabular", "tblr"], "[{"),
    **dict.fromkeys(["tabular*", "tabularx", "tabulary"], "{[{"),
}
_LISTS = ("itemize", "enumerate", "description")
_ITEM_LEVELS = (Level("%1."), Level("(%1)", "a"), Level("%1.", "i"), Level("%1.", "A"))
_ITEM_FIRSTS = {"arabic": "1", "alph": "a", "Alph": "A", "roman": "i", "Roman": "I"}
_ITEM_LABEL = re.compile(r"label\s*=\s*([^,\]]*?)\\(arabic|[aA]lph|[rR]oman)\s*\*([^,\]]*)")
_THIN_SPACE_IN_NUMBER = re.compile(r"(?<=\d)(?:\{\})?\\,(?:\{\})?(?=\d{3}(?!\d))")
_DEGREES = re.compile(r"\^\s*(?:\\circ\b|\{\s*\\circ\s*\})")
_SPARE_SPACE = re.compile(r"(?<![ \t\xa0])(?!(?<=\|)  \|)[ \t\xa0]+")  # Not an empty cell's.
_MOST_COLUMNS = 100


def convert_tex(source: str) -> str:
    """The text that some TeX prints. A command that is not known stays as it is written."""
    source = _DEGREES.sub("°", _THIN_SPACE_IN_NUMBER.sub("", expand_macros(source)))
    text = remove_edges(_Writer().latex_to_text(source, latex_context=_load_syntax()))
    text = re.sub(r" ?\n ?", "\n", _SPARE_SPACE.sub(" ", text))
    return unicodedata.normalize("NFC", restore_verbatim(re.sub(r"\n{3,}", "\n\n", text).strip()))


@cache
def _load_syntax() -> Any:
    syntax = latexwalker.get_default_latex_context_db()
    syntax.add_context_category(
        "tables-and-headings",
        macros=[MacroSpec(*each) for each in _MACROS.items()],
        environments=[EnvironmentSpec(*each) for each in _TABLES.items()],
        prepend=True,
    )
    return syntax


class _Writer(LatexNodes2Text):
    def __init__(self) -> None:
        super().__init__(strict_latex_spaces=True)
        self._enumerations = 0
        self._is_in_table = False

    def nodelist_to_text(self, nodelist: Sequence[Any]) -> str:
        terms, follows_unknown = [Term()], False
        previous: Any = None
        for node in filter(None, nodelist or ()):
            text, is_group = self.node_to_text(node), _is_group(node)
            shift: Any = terms[-1].text[-1:] if hasattr(previous, "chars") else ""
            name = getattr(node, "macroname", "")
            if is_group and follows_unknown:
                text = f"{{{text}}}" if text else ""
            elif is_group and shift in ("^", "_"):
                terms[-1] = Term(terms[-1].text[:-1])
                text = mark_shift(text, shift)
            elif is_group and _is_group(previous) and previous.nodelist and node.nodelist:
                text = EDGE + text
            # TeX drops the space after a command, but spaces an equation's signs by itself.
            if getattr(previous, "macro_post_space", "") and not _get_arguments(previous):
                is_word = re.fullmatch(r"\\?[a-zA-Z]+", terms[-1].text)
                text = f" {text}" if is_word or not text[:1].isalpha() else text
            terms.append(Term(text, "fraction" if name == "frac" else "plain"))
            is_unknown = bool(name) and text.lstrip().startswith(f"\\{name}")
            follows_unknown = is_unknown or (follows_unknown and is_group)
            previous = node
        return join_terms(terms).text

    def chars_node_to_text(self, node: Any, textcol: int = 0) -> str:
        return "\n\n".join(part.replace("\n", " ") for part in re.split(r"\n\s*\n", node.chars))

    def macro_node_to_text(self, node: Any) -> str:
        name = node.macroname
        is_known = self.latex_context.get_macro_spec(name) is not None
        if is_known and name not in (*_MACROS, "frac", "sqrt"):
            with suppress(LookupError):  # pylatexenc's way to fail when arguments are missing.
                return str(super().macro_node_to_text(node))
        texts = [self.nodelist_to_text([each]) for each in _get_arguments(node)]
        match name, texts:
            case "heading", [depth, title]:
                return f"\n\n{'#' * _read_count(depth)} {' '.join(title.split())}\n\n"
            case "frac", [above, below]:
                return make_fraction(Term(above), Term(below)).text
            case "sqrt", [degree, base]:
                return make_root(Term(base), Term(degree)).text
            case "sout" | "st", [text]:
                return mark_struck(text)
            case "multicolumn" | "multirow", [*_, text]:
                return text
        written = f"\\{name}" + "".join(f"{{{text}}}" for text in texts if text)
        return written if name.strip() else " "

    def environment_node_to_text(self, node: Any) -> str:
        if node.environmentname in _TABLES:
            return self._write_table(node.nodelist)
        if node.environmentname in _LISTS:
            return self._write_list(node)
        if re.fullmatch(r"\w*matrix|array", name := node.environmentname):
            with suppress(ValueError):  # pylatexenc's way to fail on a matrix with no cell.
                return str(super().environment_node_to_text(node).strip())
            return ""
        text = super().environment_node_to_text(node).strip()
        # The option of a float says where to put it, and that of a theorem is its name.
        is_titled = not name.startswith(("figure", "table", "alignat"))
        title = self.nodelist_to_text(_get_arguments(node)) if is_titled else ""
        return f"\n\n{title}\n{text}\n\n"

    def _write_list(self, node: Any) -> str:
        is_numbered = node.environmentname == "enumerate"
        level = _ITEM_LEVELS[self._enumerations % 4] if is_numbered else Level(BULLET)
        options = "".join(each.latex_verbatim() for each in _get_arguments(node) if each)
        if label := _ITEM_LABEL.search(options):
            template = re.sub(r"[{}]", "", f"{label[1]}%1{label[3]}")
            level = Level(template, _ITEM_FIRSTS[label[2]])
        elif short := re.fullmatch(r"\[(\W*)([1aAiI])(\W*)\]", re.sub("[{}]", "", options)):
            level = Level(f"{short[1]}%1{short[3]}", short[2])
        if start := re.search(r"start\s*=\s*(\d+)", options):
            level = level._replace(start=int(start[1]))
        self._enumerations += is_numbered
        counter, lines = Counter(), []
        for item, nodes in _split_at(node.nodelist, "item"):
            own = self.nodelist_to_text(_get_arguments(item))
            mark = own or (counter.label_item({1: level}, 1) if item else "")
            lines.append(f"{mark} {self.nodelist_to_text(nodes).strip()}")
        self._enumerations -= is_numbered
        return "\n\n" + "\n".join(lines) + "\n\n"

    def _write_table(self, nodelist: Sequence[Any]) -> str:
        is_inner, self._is_in_table = self._is_in_table, True
        rows: list[list[str | Joins]] = []
        ends: dict[int, int] = {}  # For each column, the row just past a cell that spans rows.
        for _, line in _split_at(nodelist, "\\"):
            row: list[str | Joins] = []
            for _, cell in _split_at(line, "&"):
                text = self.nodelist_to_text(cell).strip()
                across, down = (self._read_span(cell, n) for n in ("multicolumn", "multirow"))
                if down > 1:
                    ends[len(row)] = len(rows) + down
                row.append(text or (Joins.ABOVE if len(rows) < ends.get(len(row), 0) else ""))
                row += [Joins.LEFT] * (across - 1)
            if any(row):
                rows.append(row)
        self._is_in_table = is_inner
        if is_inner:  # A table within a cell is only there to break its lines.
            return " ".join(cell for row in rows for cell in row if isinstance(cell, str))
        return f"\n\n{write_merged(rows)}\n\n"

    def _read_span(self, cell: Sequence[Any], name: str) -> int:
        for node in cell:
            braced = list(filter(_is_group, _get_arguments(node)))
            command = getattr(node, "macroname", "")
            if braced and command == name:
                return _read_count(self.nodelist_to_text(braced[:1]))
            if braced and command == "multicolumn":
                return self._read_span(braced[-1].nodelist, name)
        return 1


def _split_at(nodes: Sequence[Any], name: str) -> Iterator[tuple[Any, list[Any]]]:
    """The nodes between the commands or signs of that name, each with the one before them."""
    opener, part = None, list[Any]()
    for node in nodes:
        if name in (getattr(node, "macroname", ""), getattr(node, "specials_chars", "")):
            yield opener, part
            opener, part = node, []
        else:
            part.append(node)
    yield opener, part


def _get_arguments(node: Any) -> list[Any]:
    return getattr(getattr(node, "nodeargd", None), "argnlist", None) or []


def _is_group(node: Any) -> bool:
    return isinstance(node, latexwalker.LatexGroupNode) and node.delimiters[0] == "{"


def _read_count(text: str) -> int:
    return min(int(text), _MOST_COLUMNS) if text.strip().isdecimal() else 1
