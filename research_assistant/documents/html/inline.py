"""Marking an HTML tree's equations, symbols, and raised, lowered, struck and hidden text."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from research_assistant.documents.html.css import Properties, find_styles
from research_assistant.documents.html.editing import protect, replace_with, restore, text_before
from research_assistant.documents.notation.elements import name_of
from research_assistant.documents.notation.marks import EDGE, Shift, mark_shift
from research_assistant.documents.notation.mathml import read_mathml
from research_assistant.documents.notation.symbol_fonts import PRIVATE, decode_symbols, is_symbolic

_INLINE = {"span", "a", "font", "i", "b", "em", "strong", "small"}
_TRIMMED = re.compile(r"\S(.*\S)?", re.DOTALL)
# These wrappers hold an equation twice: as MathML, and as positioned characters to be dropped.
_TYPESET = re.compile(r"(?<![\w-])(katex|mwe-math-element|MathJax(_CHTML|_SVG)?)(?![\w-])")
# Private-use characters count only next to a letter or digit; elsewhere they are usually icons.
_PRIVATE_IN_TEXT = re.compile(rf"{PRIVATE.pattern}(?=\w)|(?<=\w){PRIVATE.pattern}")


def mark_inline(tree: Any, css: str = "") -> None:
    _write_equations(tree)
    _name_pictures(tree)
    styles = dict(find_styles(tree, css))
    _drop_hidden(tree, styles)
    _replace_symbols(tree, styles)
    _mark_shifts(tree, styles)
    _mark_struck(tree, styles)


def _write_equations(tree: Any) -> None:
    for math in [each for each in tree.iter() if name_of(each) == "math"]:
        wrappers = [
            each
            for each in math.iterancestors("span", "mjx-container")
            if each.tag != "span" or _TYPESET.search(each.get("class", ""))
        ]
        space = " " if math.get("display") == "block" else ""
        replace_with(wrappers[-1] if wrappers else math, space + read_mathml(math) + space)
    for script in tree.xpath("//body//script[starts-with(@type, 'math/tex')]"):
        # MathJax puts the TeX source after the rendered equation, which may be written already.
        drawn = script.get("id", "").startswith("MathJax-Element")
        if not (drawn and protect(EDGE) in text_before(script)[-2:]):
            replace_with(script, f"${(script.text or '').strip()}$")


def _name_pictures(tree: Any) -> None:
    """Leave a note for each picture within a sentence, as it may be a symbol or an equation."""
    for picture in tree.xpath("//p//img|//td//img|//li//img"):
        label = " ".join(picture.get("alt", "").split())
        if len(label) == 1:
            replace_with(picture, label)
        elif text_before(picture).strip() and (picture.tail or "").strip():
            replace_with(picture, f"[picture: {label}]" if label else "[picture not read]")


def _drop_hidden(tree: Any, styles: dict[Any, Properties]) -> None:
    hidden = tree.xpath("//body//*[@hidden and @hidden != 'until-found']") + [
        element
        for element, style in styles.items()
        if style.get("display") == "none" or style.get("visibility") == "hidden"
    ]
    if not hidden:
        return
    length = _count_chars(tree.find("body"))
    for element in dict.fromkeys(hidden):
        if element.tag in ("td", "th") and styles.get(element, {}).get("visibility") == "hidden":
            element.clear(keep_tail=True)
        # A block with most of the page's text is kept, as a script would normally show it.
        elif element.tag in _INLINE or _count_chars(element) <= max(length / 2, 200):
            element.drop_tree()


def _count_chars(element: Any) -> int:
    texts = element.xpath(".//text()[not(parent::script or parent::style)]", smart_strings=False)
    return sum(len(text.strip()) for text in texts)


def _replace_symbols(tree: Any, styles: dict[Any, Properties]) -> None:
    fonts = {each: style["font-family"] for each, style in styles.items() if "font-family" in style}
    for element, font in fonts.items():
        if is_symbolic(font):
            _change_text(element, partial(_decode, font=font), fonts.__contains__)
    if PRIVATE.search(tree.text_content()):
        _change_text(tree, partial(_PRIVATE_IN_TEXT.sub, lambda found: _decode(found[0], "")))


def _decode(text: str, font: str) -> str:
    return protect(decode_symbols(text, font))


def _mark_shifts(tree: Any, styles: dict[Any, Properties]) -> None:
    shifts: dict[Any, Shift] = {}
    for element in tree.iter("sup", "sub", *_INLINE):
        if shift := _find_shift(element, styles.get(element, {})):
            shifts[element] = shift
    for element, shift in reversed(shifts.items()):
        previous = element.getprevious()
        if shifts.get(previous) == shift and not previous.tail:
            previous.append(element)  # One exponent, which an editor saved in two parts.
            previous.tail, element.tail = element.tail, None
            continue
        text = restore(element.text_content())
        outer = next((shifts[each] for each in element.iterancestors() if each in shifts), "")
        alone = outer == shift and element.getparent().text_content() == element.text_content()
        if alone or (marked := mark_shift(text, shift)) == text:
            element.tag = "span" if element.tag in ("sup", "sub") else element.tag
            continue
        is_struck = _is_struck(element, styles) or any(_is_struck(e, styles) for e in element)
        element.clear(keep_tail=True)
        element.tag, element.text = "s" if is_struck else "span", protect(marked)
        if not is_struck:
            element.drop_tag()


def _find_shift(element: Any, style: Properties) -> Shift:
    if element.tag in ("sup", "sub"):
        return "^" if element.tag == "sup" else "_"
    align = style.get("vertical-align", "")
    share = re.fullmatch(r"(-?)[2-9]\d(\.\d+)?%", align)
    share = share or re.fullmatch(r"(-?)[2-9](\.\d+)?pt", style.get("mso-text-raise", ""))
    if share:
        return "_" if share[1] else "^"
    return "^" if align == "super" else "_" if align == "sub" else ""


def _mark_struck(tree: Any, styles: dict[Any, Properties]) -> None:
    marked = protect("~~") + r"\g<0>" + protect("~~")
    found = [e for e in [*tree.iter("s", "strike", "del"), *styles] if _is_struck(e, styles)]
    struck = dict.fromkeys(found)
    for element in struck:
        _change_text(element, partial(_TRIMMED.sub, marked), struck.__contains__)
    for element in list(tree.iter("s", "strike", "del")):
        element.drop_tag()


def _is_struck(element: Any, styles: dict[Any, Properties]) -> bool:
    decoration = styles.get(element, {}).get("text-decoration", "")
    return element.tag in ("s", "strike", "del") or "line-through" in decoration


def _change_text(
    root: Any, change: Callable[..., str], is_exempt: Callable[[Any], bool] = lambda _: False
) -> None:
    """Change all the text in an element, but for that in the exempt elements within it."""
    waiting = [root]
    while waiting:
        element = waiting.pop()
        element.text = element.text and change(element.text)
        for each in element:
            each.tail = each.tail and change(each.tail)
            if not is_exempt(each):
                waiting.append(each)
