"""Writing out what has been ticked, chosen or typed in an HTML form."""

from typing import Any

from research_assistant.documents.html.editing import replace_with
from research_assistant.documents.notation.marks import mark_tick

_NOT_ANSWERS = {"hidden", "password", "submit", "button", "reset", "image", "file", "search"}
_BOXES = ("checkbox", "radio")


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
