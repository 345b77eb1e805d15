"""Putting marked text into an HTML tree, so that it comes through conversion to Markdown."""

from typing import Any

from research_assistant.documents.notation.marks import EDGE, settled

# trafilatura escapes these characters, and drops unprintable ones. It leaves Linear A alone.
_MARKS = f"_~[]*<{EDGE}"
_STAND_INS = "".join(chr(0x10760 + n) for n in range(len(_MARKS)))
_DISGUISE = str.maketrans(_MARKS, _STAND_INS)
_REVEAL = str.maketrans(_STAND_INS, _MARKS)


def disguised(text: str) -> str:
    return text.translate(_DISGUISE)


def revealed(text: str) -> str:
    """The text with its marks restored, and neighbouring struck pieces as one."""
    return text.replace(disguised("~~~~"), "").translate(_REVEAL)


def finished(text: str) -> str:
    return settled(revealed(text))


def replace_with(element: Any, text: str) -> None:
    """Put text in an element's place."""
    element.clear(keep_tail=True)
    element.text = disguised(text)
    if element.getparent() is not None:
        element.drop_tag()


def text_before(element: Any) -> str:
    """The text that directly precedes an element within its parent."""
    previous = element.getprevious()
    if previous is None:
        return element.getparent().text or ""
    return previous.tail or previous.text_content()
