"""Writing out what has been ticked, chosen or typed in an HTML form."""

from typing import Any

from research_assistant.documents.html.editing import replace_with
from research_assistant.documents.notation.marks import tick_box

_NOT_ANSWERS = {"hidden", "password", "submit", "button", "reset", "image", "file", "search"}
_BOXES = ("checkbox", "radio")


def write_answers(tree: Any) -> None:
    for field in tree.xpath("//body//input|//body//select|//body//textarea"):
        if not (answer := _answer(field)):
            continue
        if answer != tick_box(False):
            for group in field.iterancestors("form", "fieldset"):
                _keep(group)
        parent = field.getparent()
        _keep_labels(parent.getparent() if parent.tag == "label" else parent, deep=False)
        replace_with(field, f" {answer} ")


def _answer(field: Any) -> str:
    if field.tag == "textarea":
        return field.text_content().strip()
    if field.tag == "select":
        chosen = field.xpath(".//option[@selected]")
        return ", ".join(option.text_content().strip() for option in chosen)
    kind = field.get("type", "").lower()
    if kind in _BOXES:
        return tick_box(field.get("checked") is not None)
    return "" if kind in _NOT_ANSWERS else field.get("value", "").strip()


def _keep(group: Any) -> None:
    """Rename the parts of a filled form, which trafilatura would drop as a site's controls."""
    _keep_labels(group, deep=True)
    for part in list(group.iter("form", "fieldset", "legend")):
        holds_blocks = part.xpath("boolean(.//p|.//div|.//table|.//ul|.//ol|.//fieldset|.//legend)")
        part.tag = "div" if holds_blocks else "p"


def _keep_labels(parent: Any, deep: bool) -> None:
    for label in parent.findall(".//label" if deep else "label"):
        label.tag = "span"
