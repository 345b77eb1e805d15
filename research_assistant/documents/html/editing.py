"""Putting marked text into an HTML tree, so that it comes through conversion to Markdown."""

from typing import Any

from research_assistant.documents.notation.marks import EDGE, remove_edges

# trafilatura would escape or drop our marks, so unused Linear A code points stand in for them.
_MARKS = f"_~[]*<{EDGE}"
_STAND_INS = "".join(chr(0x10760 + n) for n in range(len(_MARKS)))
_PROTECT = str.maketrans(_MARKS, _STAND_INS)
_RESTORE = str.maketrans(_STAND_INS, _MARKS)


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
