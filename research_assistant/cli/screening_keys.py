"""Screening in a terminal: one record or one doubtful pair at a time, decided with a key."""

import shlex
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import typer
from rich.console import Console

from research_assistant.display.escaping import make_printable, one_line
from research_assistant.review.screening.screening import Screening
from research_assistant.studies.rows import to_plain

Row = Mapping[str, Any]


def ask_about_records(screening: Screening) -> None:
    """Ask until all are read, the person quits, or the input ends."""
    made: list[Row] = []
    undone: Row | None = None
    reasons = list(dict.fromkeys([*screening.criteria["exclude"], *_list_reasons(screening)]))
    with suppress(EOFError, KeyboardInterrupt):
        while row := undone or next(iter(_list_rows(screening.next())), None):
            _show(f"\n{screening.describe()}", "dim")
            if stop := screening.can_stop():
                _show(repr(stop), "green")
            _show_record(row)
            key, undone = _read_key("[i]nclude  [e]xclude  [u]ndo  [q]uit", "ieuq"), None
            if key == "q":
                break
            if key != "u":
                screening.mark(row["id"], key == "i", _ask_reason(reasons) if key == "e" else "")
                made.append(row)
            elif made:
                screening.mark((undone := made.pop())["id"], None)
            else:
                _show("There is nothing to undo in this sitting.")
    _show(f"\nTo go on: research-assistant screen --name {shlex.quote(screening.name)}", "dim")


def ask_about_pairs(screening: Screening) -> None:
    made: list[Row] = []
    with suppress(EOFError, KeyboardInterrupt):
        while rows := _list_rows(screening.doubtful()):
            _show(f"\nPairs left: {len(rows):,}. {(pair := rows[0])['reason']}", "dim")
            for side in ("_a", "_b"):
                _show_paper({k.removesuffix(side): v for k, v in pair.items() if k.endswith(side)})
            if (key := _read_key("[s]ame paper  [d]ifferent  [u]ndo  [q]uit", "sduq")) == "q":
                break
            if key != "u":
                screening.mark_duplicate(pair["id_a"], pair["id_b"], key == "s")
                made.append(pair)
            elif made:
                screening.mark_duplicate(made[-1]["id_a"], made.pop()["id_b"], None)


def _list_rows(frame: Any) -> list[Row]:
    return list(to_plain(frame.to_dict("records")))


def _list_reasons(screening: Screening) -> list[str]:
    rows = _list_rows(screening.to_frame()[["decision", "reason"]])
    return [row["reason"] for row in rows if row["decision"] == "exclude" and row["reason"]]


def _show_record(row: Row) -> None:
    if row["retracted"]:
        _show("RETRACTED", "bold red")
    _show_paper(row)
    if row["retracted"] is None:
        _show("Not checked for retraction.", "dim")
    if row["conflict"]:
        _show(f"These marks disagree:\n{row['conflict']}", "yellow")
    if row["suggestion"]:
        _show(f"The model suggests: {row['suggestion']}\n{row['suggestion_evidence']}", "cyan")


def _show_paper(row: Row) -> None:
    _show(one_line(row["title"] or "(no title)", 1000), "bold")
    about = (row.get(name) for name in ("id", "authors", "year", "venue", "volume", "pages", "doi"))
    _show(" · ".join(one_line(str(each), 120) for each in about if each), "dim")
    _show(row["abstract"] or "(no abstract)")


def _show(text: str, style: str | None = None, end: str = "\n") -> None:
    console = Console(stderr=True, markup=False, emoji=False, highlight=False)
    console.print(make_printable(text), style=style, end=end)


def _read_key(prompt: str, keys: str) -> str:
    """One of the keys: a key press at a terminal, or else the first letter of a line."""
    while True:
        _show(f"{prompt} > ", "bold", end="")
        key = (typer.getchar() if sys.stdin.isatty() else input().strip()[:1]).lower()
        _show(key)
        if len(key) == 1 and key in keys:
            return key


def _ask_reason(reasons: list[str]) -> str:
    """A reason, typed or chosen by its number. A new one joins the list."""
    for number, reason in enumerate(reasons, 1):
        _show(f"  {number}. {one_line(reason)}", "dim")
    _show("Reason (a number, your own words, or Enter for none) > ", "bold", end="")
    numbered = {str(number): reason for number, reason in enumerate(reasons, 1)}
    while (typed := sys.stdin.readline().strip()).isdecimal() and typed not in numbered:
        _show("No reason has that number > ", "bold", end="")
    if (reason := numbered.get(typed, typed)) and reason not in reasons:
        reasons.append(reason)
    return reason
