"""One value of an extraction, with its evidence or a person's word for it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from research_assistant.results import State
from research_assistant.store.marks import Mark

_CHANGED = "the document, the column or the model's value has changed since it was corrected"


@dataclass(frozen=True, kw_only=True)
class Cell:
    """One value, with its evidence. A value of None is one that was not found in what was read."""

    value: Any
    quote: str | None = None
    found: bool = False
    """Whether the document has the quotation."""
    page: int | None = None
    ocr: bool = False
    supported: bool | None = None
    """None if there is no value, or if code cannot tell whether the quotation bears it out."""
    reason: str = ""
    """Why it is flagged or not checked, or that it is derived, in a few words."""
    unread: str = ""
    """What of the document the model did not see. Only if it is empty is None "not reported"."""
    asked_of: str = ""
    """The model that gave it, if it was asked again."""
    mark: Mark | None = None
    """The correction that gave the value. The quotation is then that of the model's value."""
    machine: Cell | None = None
    """The model's cell, under a correction."""

    def correct(self, mark: Mark, machine: Cell | None, *, changed: bool) -> Cell:
        """The cell as a person's. It is not checked if what they judged has `changed`."""
        supported = None if changed or self.value is None else True
        reason = _CHANGED if changed else ""
        return replace(self, mark=mark, machine=machine, supported=supported, reason=reason)

    @property
    def is_confirmed(self) -> bool:
        """Whether a person gave the value that the model did."""
        return bool(self.mark and self.machine and self.machine.value == self.value)

    @property
    def review(self) -> str:
        """`confirmed` or `corrected`, if a person gave its value; otherwise empty."""
        return "confirmed" if self.is_confirmed else "corrected" if self.mark else ""

    @property
    def note(self) -> str:
        """All that should be known before the cell is relied on."""
        if mark := self.mark:
            was = self.machine and self.machine.value
            return (
                f"{self.review.capitalize()} by {mark.person or 'a person'} on {mark.made_at[:10]}"
                + (f": {mark.note.rstrip('.')}." if mark.note else ".")
                + f" The model gave {'no value' if was is None else was}." * (not self.is_confirmed)
                + (f" Check it again: {self.reason}." if self.reason else "")
            )
        if self.value is None:
            return f"Not found in what was read. {self.unread}" if self.unread else "Not reported."
        derived = f"{self.reason.capitalize()}." if self.supported and self.reason else ""
        again = f"Asked again of {self.asked_of}." if self.asked_of else ""
        return " ".join(
            filter(
                None,
                [self.doubt or derived, "Read by OCR." if self.ocr else "", self.unread, again],
            )
        )

    @property
    def state(self) -> State | None:
        """`supported`, `flagged` or `not checked`; None if there is no value."""
        if self.value is None:
            return None
        if self.supported is None:
            return "not checked"
        return "supported" if self.supported else "flagged"

    @property
    def doubt(self) -> str:
        """Why its value is flagged or not checked; otherwise empty."""
        if self.state == "not checked":
            reason = self.reason or "code cannot tell whether the quotation bears the value out"
            return f"Not checked: {reason}."
        if self.state != "flagged":
            return ""
        if self.reason:
            return f"{self.reason[0].upper()}{self.reason[1:]}."
        if self.found:
            return "The quotation does not bear the value out."
        return "The document has no such quotation." if self.quote else "It has no quotation."
