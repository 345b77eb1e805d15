"""Giving a report's sources the numbers that they have in a conversation."""

from dataclasses import replace

from research_assistant.agents.conversation import Conversation
from research_assistant.evidence.claims import find_citation_marks
from research_assistant.results import Answer, Check, Source


def join_conversation(report: Answer, conversation: Conversation) -> Answer:
    """Add the report as the next turn, and give it with the conversation's numbering."""
    with conversation.lock():
        sources = conversation.ledger.number_together(report.sources)
        new = {old.number: each for old, each in zip(report.sources, sources, strict=True)}
        return conversation.remember(_renumber(report, new), None)


def _renumber(report: Answer, sources: dict[int, Source]) -> Answer:
    text, shifts = report.text, []
    for start, end, numbers in reversed(find_citation_marks(text, sources)):
        if any(n in sources and sources[n].number != n for n in numbers):
            mark = "".join(f"[{sources[n].number if n in sources else n}]" for n in numbers)
            text = text[:start] + mark + text[end:]
            shifts.append((end, len(mark) - (end - start)))

    def move(check: Check) -> Check:
        start, end = (
            at + sum(shift for after, shift in shifts if after <= at)
            for at in (check.start, check.start + len(check.text))
        )
        source = check.source and sources.get(check.source.number)
        return replace(check, start=start, text=text[start:end], source=source)

    checks = tuple(map(move, report.checks))
    return replace(report, text=text, checks=checks, sources=tuple(sources.values()))
