"""The numbers that an OpenDocument text shows before list items and headings."""

from collections.abc import Iterable
from typing import Any

from research_assistant.documents.notation.elements import attribute, name_of
from research_assistant.documents.notation.list_numbers import Counter, Level

_DEEPEST = 10


def label_paragraphs(body: Any, style_roots: Iterable[Any]) -> dict[Any, str]:
    """The number or bullet of each paragraph and heading that has one."""
    styles: dict[str, dict[int, Level]] = {}
    outline: dict[int, Level] = {}
    for root in style_roots:
        styles |= {attribute(s, "name"): _read_levels(s) for s in root.iterfind("*/{*}list-style")}
        for style in root.iterfind("*/{*}outline-style"):
            outline = _read_levels(style)
    labels, headings = {}, Counter()
    counters: dict[Any, Counter] = {}
    earlier: dict[tuple[str, str], Counter] = {}
    for paragraph in body.iter("{*}p", "{*}h"):
        if next(paragraph.iterancestors("{*}tracked-changes"), None) is not None:
            continue
        item = paragraph.getparent()
        if name_of(item) == "list-item":
            if next(item.iterchildren("{*}p", "{*}h", "{*}list")) is not paragraph:
                continue
            lists = _find_lists(item)
            if lists[-1] not in counters:
                counters[lists[-1]] = _choose_counter(lists[-1], earlier)
            name = next(filter(None, (attribute(each, "style-name") for each in lists)), "")
            counter, levels, depth = counters[lists[-1]], styles.get(name, {}), len(lists)
            start = attribute(item, "start-value")
        elif name_of(paragraph) == "h" and attribute(paragraph, "is-list-header") != "true":
            counter, levels = headings, outline
            depth = min(int(attribute(paragraph, "outline-level", "1")), _DEEPEST)
            start = attribute(paragraph, "start-value")
            if depth not in outline or name_of(item) == "list-header":
                continue
        else:
            continue
        if start:
            counter.restart(depth, int(start))
        labels[paragraph] = counter.label_item(levels, depth)
    return labels


def _find_lists(item: Any) -> list[Any]:
    """The lists that an item is in, from the inside out. A note or a table starts afresh."""
    lists = [item.getparent()]
    while name_of(outer := lists[-1].getparent()) in ("list-item", "list-header"):
        lists.append(outer.getparent())
    return lists


def _choose_counter(top: Any, earlier: dict[tuple[str, str], Counter]) -> Counter:
    """The counter of the list that this one continues, or a new one."""
    style = "style", attribute(top, "style-name")
    named = "id", attribute(top, "continue-list")
    follows = attribute(top, "continue-numbering") == "true"
    counter = earlier.get(named if named[1] else style) if named[1] or follows else None
    earlier[style] = earlier["id", attribute(top, "id")] = counter or Counter()
    return earlier[style]


def _read_levels(style: Any) -> dict[int, Level]:
    levels = {}
    for level in style.iterchildren("{*}list-level-style-number", "{*}outline-level-style"):
        depth, first = int(attribute(level, "level", "1")), attribute(level, "num-format")
        shown = range(1, min(depth, _DEEPEST) + 1)[-int(attribute(level, "display-levels", "1")) :]
        numbers = ".".join(f"%{at}" for at in shown) if first else ""
        template = attribute(level, "num-prefix") + numbers + attribute(level, "num-suffix")
        levels[depth] = Level(template, first, int(attribute(level, "start-value", "1")))
    return levels
