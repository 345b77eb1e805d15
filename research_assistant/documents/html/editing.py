"""Editing an HTML tree before it is read, such as writing out what was entered in a form."""

from typing import Any

from research_assistant.documents.notation.marks import EDGE, mark_tick, remove_edges

# trafilatura would escape or drop our marks, so unused Linear A code points stand in for them.
_MARKS = f"_~[]*<{EDGE}"
_STAND_INS = "".join(chr(0x10760 + n) for n in range(len(_MARKS)))
_PROTECT = str.maketrans(_MARKS, _STAND_INS)
_RESTORE = str.maketrans(_STAND_INS, _MARKS)
_NOT_ANSWERS = {"hidden", "password", "submit", "button", "reset", "image", "file", "search"}
_BOXES = ("checkbox", "radio")


def protect(text: str) -> str:
    return text.translate(_PROTECT)


def restore(text: str) -> str:
    """Restore the marks, and merge neighbouring pieces of struck text."""
    return text.replace(protect("~~~~"), "").translate(_RESTORE)


def finish_text(text: str) -> str:
    return remove_edges(restore(text))


def replace_with(element: Any, text: str) -> None:
    """Put text in an element's place."""
    element.clear(keep_tail=True)
    element.text = protect(text)
    if element.getparent() is not None:
        element.drop_tag()


def text_before(element: Any) -> str:
    """The text that directly precedes an element within its parent."""
    previous = element.getprevious()
    if previous is None:
        return element.getparent().text or ""
    return previous.tail or previous.text_content()


def write_answers(tree: Any) -> None:
    for field in tree.xpath("//body//input|//body//select|//body//textarea"):
        if not (answer := _read_answer(field)):
            continue
        if answer != mark_tick(False):
            for group in field.iterancestors("form", "fieldset"):
                _keep_form(group)
        parent = field.getparent()
        container = parent.getparent() if parent.tag == "label" else parent
        for label in container.findall("label"):
            label.tag = "span"
        replace_with(field, f" {answer} ")


def _read_answer(field: Any) -> str:
    if field.tag == "textarea":
        return field.text_content().strip()
    if field.tag == "select":
        chosen = field.xpath(".//option[@selected]")
        return ", ".join(option.text_content().strip() for option in chosen)
    kind = field.get("type", "").lower()
    if kind in _BOXES:
        return mark_tick(field.get("checked") is not None)
    return "" if kind in _NOT_ANSWERS else field.get("value", "").strip()


def _keep_form(group: Any) -> None:
    """Retag the parts of a filled form, which trafilatura would drop as a site's controls."""
    for label in group.findall(".//label"):
        label.tag = "span"
    for part in list(group.iter("form", "fieldset", "legend")):
        holds_blocks = part.xpath("boolean(.//p|.//div|.//table|.//ul|.//ol|.//fieldset|.//legend)")
        part.tag = "div" if holds_blocks else "p"
