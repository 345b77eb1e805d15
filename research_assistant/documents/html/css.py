"""The few CSS properties that change what text means, from attributes and simple class rules."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import Any

Properties = dict[str, str]

_DECLARATION = re.compile(
    r"(?<![\w-])(vertical-align|text-decoration|font-family|display|visibility|mso-text-raise)"
    r"(?:-line)?\s*:([^;!]*)"
)
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|<!--|-->", re.DOTALL)
_SELECTOR = re.compile(r"\s*(\w*)\.([\w-]+)\s*")
# Linked style sheets are not fetched, so these common class names get their usual meaning.
_USUAL_CLASSES = """
span.sup, span.superscript { vertical-align: super }
span.subscript { vertical-align: sub }
.strike, .strikethrough, .line-through { text-decoration: line-through }
"""


def find_styles(tree: Any, linked: str = "") -> Iterator[tuple[Any, Properties]]:
    """Each element that has such properties. `linked` is CSS from other files."""
    rules: dict[str, list[tuple[int, str, Properties]]] = defaultdict(list)
    sheets = [_USUAL_CLASSES, linked, *tree.xpath("//style[not(@media='print')]/text()")]
    for order, (selectors, body) in enumerate(chain(*map(_parse_css, sheets))):
        if properties := _parse_properties(body):
            for found in filter(None, map(_SELECTOR.fullmatch, selectors.split(","))):
                rules[found[2]].append((order, found[1].lower(), properties))
    for element in tree.xpath("//body//*[@style or @class or @face]"):
        merged = {"font-family": element.get("face")} if element.get("face") else {}
        classes = element.get("class", "").split()
        matching = (rule for name in classes for rule in rules.get(name, ()))
        for _, tag, properties in sorted(matching, key=lambda rule: (bool(rule[1]), rule[0])):
            if tag in ("", element.tag):
                merged |= properties
        if element.tag != "span":
            # Keep blocks that a class hides: a script or another screen size usually shows them.
            merged = {k: v for k, v in merged.items() if k not in ("display", "visibility")}
        if merged := merged | _parse_properties(element.get("style", "")):
            yield element, merged


def _parse_properties(declarations: str) -> Properties:
    return {name: value.strip() for name, value in _DECLARATION.findall(declarations.lower())}


def _parse_css(sheet: str) -> Iterator[tuple[str, str]]:
    """The selectors and body of each rule that is not within a condition such as `@media`."""
    depth, selectors = 0, ""
    for text, brace in re.findall(r"([^{}]*)([{}]|\Z)", _COMMENT.sub("", sheet)):
        if brace == "{":
            depth, selectors = depth + 1, "" if depth else text.rpartition(";")[2]
        elif depth:
            depth -= 1
            if not depth:
                yield selectors, text
