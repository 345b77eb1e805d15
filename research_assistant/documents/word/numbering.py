"""The numbers that Word shows before list items and headings."""

from collections import defaultdict
from typing import Any

from research_assistant.documents.notation.elements import attribute, child, is_on
from research_assistant.documents.notation.list_numbers import BULLET, Counter, Level
from research_assistant.documents.word.styles import Styles

# Any other format, such as Chinese numerals, is written in digits.
_FIRSTS = {
    "lowerLetter": "a",
    "upperLetter": "A",
    "lowerRoman": "i",
    "upperRoman": "I",
    "decimalZero": "01",
    "none": "",
}
_DEEPEST = 9


class Numbering:
    """A document's lists. Its paragraphs must be labelled in order, and each only once."""

    def __init__(self, root: Any, styles: Styles) -> None:
        self._styles = styles
        self._lists = _index(root, "num", "numId")
        self._definitions = _index(root, "abstractNum", "abstractNumId")
        self._counters: dict[Any, Counter] = defaultdict(Counter)
        self._begun: set[tuple[str, int]] = set()

    def label_paragraph(self, properties: Any, style: str) -> str:
        """The number or bullet of the paragraph with these properties; empty if it has none."""
        chain = self._styles.list_inherited(style)
        settings = [child(properties, "numPr"), *(child(s, "pPr", "numPr") for s in chain)]
        name = next(filter(None, (_get_value(each, "numId") for each in settings)), "0")
        mark = child(properties, "rPr")
        if name == "0" or any(is_on(child(mark, way)) for way in ("del", "moveFrom", "vanish")):
            return ""
        definition = self._find_definition(name)
        overrides = _index(self._lists.get(name), "lvlOverride", "ilvl")
        elements = _index(definition, "lvl", "ilvl")
        elements |= {n: own for n, e in overrides.items() if (own := child(e, "lvl")) is not None}
        styled = [
            n for n, each in elements.items() if style and _get_value(each, "pStyle") == style
        ]
        places = [_get_value(settings[0], "ilvl"), *styled]
        place = next(filter(None, places + [_get_value(s, "ilvl") for s in settings]), "0")
        depth = min(int(place) + 1, _DEEPEST)
        levels = {int(n) + 1: _read_level(each) for n, each in elements.items()}
        if is_on(child(elements.get(place), "isLgl")):
            levels = {n: level._replace(first="1") for n, level in levels.items()}
        # Lists with one definition count on from each other, unless they say where to start.
        counter = self._counters[definition]
        start = _get_value(overrides.get(place), "startOverride")
        if start and (name, depth) not in self._begun:
            self._begun.add((name, depth))
            counter.restart(depth, int(start))
        return counter.label_item(levels, depth)

    def _find_definition(self, name: str) -> Any:
        definition = self._definitions.get(_get_value(self._lists.get(name), "abstractNumId"))
        link = _get_value(definition, "numStyleLink")
        linked = (d for d in self._definitions.values() if _get_value(d, "styleLink") == link)
        return next(linked, definition) if link else definition


def _read_level(level: Any) -> Level:
    kind, limit = _get_value(level, "numFmt"), _get_value(level, "lvlRestart")
    return Level(
        template=BULLET if kind == "bullet" else _get_value(level, "lvlText"),
        first=_FIRSTS.get(kind, "1"),
        start=int(_get_value(level, "start") or 0),
        restarts_after=int(limit) if limit else None,
    )


def _index(parent: Any, name: str, key: str) -> dict[str, Any]:
    children = () if parent is None else parent.iterfind(f"{{*}}{name}")
    return {attribute(each, key, "0"): each for each in children}


def _get_value(parent: Any, name: str) -> str:
    return attribute(child(parent, name), "val")
