"""A report from a table as it is written: its text so far, with the checks that point into it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from string import Formatter

from research_assistant.results import Check, Source
from research_assistant.studies.report.figures import check_value
from research_assistant.studies.report.table import Table, Value

_MARKUP = re.compile(r"[\\`*\[\]|$~]|<(?=[A-Za-z/!?])|&(?=#?\w+;)|(?<!\w)_|_(?!\w)")


@dataclass(frozen=True)
class Text:
    """Markdown, with checks whose places count from its start."""

    text: str = ""
    checks: tuple[Check, ...] = ()

    def __add__(self, other: "Text | str") -> "Text":
        other = Text(other) if isinstance(other, str) else other
        moved = (replace(check, start=check.start + len(self.text)) for check in other.checks)
        return Text(self.text + other.text, (*self.checks, *moved))

    def __bool__(self) -> bool:
        return bool(self.text)

    def join(self, parts: Iterable["Text | str"]) -> "Text":
        """The parts that are not empty, with this between them."""
        whole = Text()
        for part in filter(None, parts):
            whole = (whole + self if whole else whole) + part
        return whole


@dataclass
class Draft:
    """A report's paragraphs so far, and the phrases that all its parts use."""

    table: Table
    words: dict[str, str]
    paragraphs: list[Text] = field(default_factory=list)

    def add(self, *sentences: Text | str) -> None:
        """Add a paragraph, unless it is empty."""
        if paragraph := Text(self.words["space"]).join(sentences):
            self.paragraphs.append(paragraph)

    def say(self, name: str, /, **fields: object) -> Text:
        """An entry of `words`, with its fields filled in."""
        whole = Text()
        for literal, key, *_ in Formatter().parse(self.words[name]):
            value = fields[key] if key else ""
            whole = whole + literal + (value if isinstance(value, Text) else str(value))
        return whole

    def say_sentence(self, name: str, /, **fields: object) -> Text:
        """An entry that may open with an empty field, with its first letter a capital."""
        said = self.say(name, **fields)
        return replace(said, text=said.text[:1].upper() + said.text[1:])

    def say_value(self, value: Value, *, in_table: bool = False) -> Text:
        """A value with its check. Prose labels it only if it is flagged, and the table always."""
        text = escape(value.text)
        whole = Text(text, (check_value(value, self.table, text=text),))
        states = ["correction"] * value.corrected + [value.state] * (not value.is_sound)
        for state in (each for each in states if in_table or each == "flagged"):
            whole += self.say("aside", text=self.words[state])
        return whole

    def count_studies(self, count: int) -> Text:
        return self.say("one_study" if count == 1 else "studies", count=f"{count:,}")

    def list_studies(self, studies: Sequence[str]) -> str:
        return self.list_items(list(map(escape, studies)))

    def list_items(self, items: Sequence[str]) -> str:
        return self.words["and"].join(
            filter(None, [self.words["comma"].join(items[:-1]), *items[-1:]])
        )


def cite(sources: Iterable[Source]) -> str:
    every = list(sources)
    paged = {source.locator for source in every if source.page}
    numbers = sorted({s.number for s in every if s.page or s.locator not in paged})
    return " " * bool(numbers) + "".join(f"[{number}]" for number in numbers)


def escape(text: str) -> str:
    """A cell's text on one line, with nothing that is read as markup or as a citation."""
    return _MARKUP.sub(lambda found: f"&#{ord(found[0])};", " ".join(text.split()))
