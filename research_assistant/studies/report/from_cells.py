"""The parts of a report that code writes from a table's cells and its pooled estimates."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from research_assistant.results import Check, Verdict, format_retraction
from research_assistant.studies.report.draft import Draft, Text, cite, escape
from research_assistant.studies.report.table import (
    POOLED_DOUBT,
    Effect,
    Estimate,
    Line,
    Table,
    Value,
)

_PAGE_CHARS = 84
"""How wide a table may be, beside the studies' names."""
_QUANTITIES = {"RR": "risk", "RD": "risk", "OR": "odds"}
_ON_METHOD = ("A count is zero", "No events")
"""The notes that a conclusion can do without."""
_FEW_STUDIES = 5
_MODERATE_I2, _HIGH_I2 = 30, 60


def write_opening(draft: Draft) -> None:
    studies = draft.table.studies
    cited = [escape(study) + cite(draft.table.list_sources(study)) for study in studies]
    covers = draft.say(
        "covers", count=draft.count_studies(len(studies)), studies=draft.list_items(cited)
    )
    is_pooled = any(each.effects[1:] for each in draft.table.estimates)
    draft.add(covers, draft.words["plan"], draft.words["plan_pooled"] * is_pooled)


def write_methods(draft: Draft) -> None:
    table, words = draft.table, draft.words
    states = Counter(value.standing for value in table.values)
    counts = [
        draft.say("count", count=f"{n:,}", verb="are" if n > 1 else "is", state=words[state]).text
        for state, n in states.most_common()
    ]
    counted = draft.say("counted", counts=draft.list_items(counts)) if counts else ""
    models = list(dict.fromkeys(words[each.model] for each in table.estimates))
    reasons = (
        draft.say("why_corrected", study=escape(study), note=escape(note).rstrip(".。"))
        for study, note in dict.fromkeys((v.study, v.note) for v in table.values if v.note)
    )
    compared = (
        draft.say("compared", treated=_quote_heading(draft, a), control=_quote_heading(draft, b))
        for a, b in dict.fromkeys(each.compared for each in table.estimates)
    )
    draft.add(words["extracted"], counted, *reasons)
    draft.add(*compared, *models, words["intervals"] * bool(models))
    for at, names in enumerate(_split_columns(table)):
        heads = " | ".join([words["study"], *(escape(table.headings[name]) for name in names)])
        rows = (_say_row(draft, line, names) for line in table.lines)
        draft.add(words["continued" if at else "table"])
        draft.add(Text("\n").join([f"| {heads} |\n|{'---|' * (len(names) + 1)}", *rows]))
    legend = [
        f"{heading}{words['colon']}{described}"
        for name, heading in table.headings.items()
        if (described := table.columns[name].rstrip(".。")).lower() not in f"the {heading.lower()}"
    ]
    if legend:
        draft.add(f"*{escape(words['semicolon'].join(legend))}{words['stop']}*")


def _split_columns(table: Table) -> Iterator[list[str]]:
    """Groups of columns that fit across a page. Each has any that names the rows."""

    def measure(name: str) -> int:
        texts = [value.text for value in table.values if value.column == name]
        longest = max(map(len, f"{table.headings[name]} {' '.join(texts)} reported".split()))
        return 2 + min(24, max([longest, *(len(text) // 3 for text in texts)]))

    def count_rows(name: str) -> int:
        return len({(v.study, v.text) for v in table.values if v.column == name and v.is_words})

    label = max(table.columns, key=count_rows)
    labels = [label] * (count_rows(label) > len(table.studies))
    names = [name for name in table.columns if name not in labels]
    room = _PAGE_CHARS - sum(map(measure, labels))
    kinds = [names]
    if sum(map(measure, names)) > room:  # Then figures are kept together, after the words.
        kinds = [[n for n in names if bool(count_rows(n)) == words] for words in (True, False)]
    for kind in filter(None, kinds) if names else [names]:
        group: list[str] = []
        for name in kind:
            if group and sum(map(measure, [*group, name])) > room:
                yield [*labels, *group]
                group = []
            group.append(name)
        yield [*labels, *group]


def _say_row(draft: Draft, line: Line, names: Sequence[str]) -> Text:
    table, values = draft.table, {v.column: v for v in line.values if v.column in names}
    marks = cite([*map(table.get_source, values.values())] or table.list_sources(line.study))
    cells = (
        draft.say_value(values[n], in_table=True) if n in values else draft.words[line.gaps[n]]
        for n in names
    )
    study = f"| {escape(line.study)}{format_retraction(line.paper)}{marks}"
    return Text(" | ").join([study, *cells]) + " |"


def write_study(draft: Draft, study: str) -> None:
    """Add a paragraph with a study's pooled results or, if it has none, its values."""
    table, lines = draft.table, draft.table.list_lines(study)
    said = [
        _say_result(draft, line, estimate, effect)
        for estimate in table.estimates
        for effect in estimate.effects
        for line in filter(effect.is_of, lines)
    ]
    if not said:  # What all its rows share is said once.
        shared = set.intersection(*({v.content for v in line.values} for line in lines))
        said.append(_say_values(draft, [v for v in lines[0].values if v.content in shared]))
        said += (
            _say_values(draft, [v for v in x.values if v.content not in shared]) for x in lines
        )
    if any(check.state == "not checked" for sentence in said for check in sentence.checks):
        said.append(Text(draft.words["in_doubt"]))
    if not table.list_values(study):
        said.append(draft.say("no_values", cited=cite(table.list_sources(study))))
    errors = dict.fromkeys(line.error for line in lines if line.error)
    said += (draft.say("row_failed", error=escape(error)) for error in errors)
    draft.add(f"**{escape(study)}.** ".rstrip(draft.words["space"]), *said)


def _say_values(draft: Draft, values: Sequence[Value]) -> Text:
    table, words = draft.table, draft.words
    listed = Text(words["semicolon"]).join(
        Text(escape(table.headings[v.column]) + words["colon"]) + draft.say_value(v) for v in values
    )
    return listed and listed + cite(map(table.get_source, values)) + words["stop"]


def _say_result(draft: Draft, line: Line, estimate: Estimate, effect: Effect) -> Text:
    cells = {value.column: value for value in line.values}
    values = {role: cells[name] for role, name in estimate.columns.items()}
    rests_on = [*values.values(), *(cells[name] for name in estimate.where if name in cells)]
    figures = _say_figures(effect.figures, all(value.is_sound for value in rests_on))
    return draft.say_sentence(
        "row_events" if "events" in values else "row_mean",
        subject=_list_fields(draft, estimate)["subject"],
        effect=draft.say("effect", measure=estimate.measure, **figures),
        cited=cite(map(draft.table.get_source, rests_on)),
        **{role: draft.say_value(value) for role, value in values.items()},
    )


def _say_figures(figures: Sequence[str], is_sound: bool) -> dict[str, Text]:
    """An effect and its limits, each with its check."""
    verdict: Verdict = "derived" if is_sound else "not_checked"
    why = "" if is_sound else POOLED_DOUBT
    return {
        name: Text(
            text,
            (
                Check(
                    kind="number",
                    text=text,
                    start=0,
                    supported=is_sound,
                    verdict=verdict,
                    reason=why,
                ),
            ),
        )
        for name, text in zip(("estimate", "low", "high"), figures, strict=True)
    }


def _quote_heading(draft: Draft, column: str) -> Text:
    return draft.say("quoted", text=escape(draft.table.headings.get(column, column)))


def _name_outcome(draft: Draft, estimate: Estimate) -> Text:
    """The rows that were chosen, and its column if other estimates have others. It may be empty."""
    headings, treated = draft.table.headings, estimate.compared[0]
    chosen = [
        values
        if values[:1].isalpha() and name in headings
        else f"{headings.get(name, name)} {values}"
        for name, values in estimate.where.items()
    ]
    if any(each.compared != estimate.compared for each in draft.table.estimates):
        chosen.append(headings.get(treated, treated))
    name = escape(draft.words["comma"].join(chosen))
    return draft.say("quoted", text=name) if name else Text()


def _list_fields(draft: Draft, estimate: Estimate) -> dict[str, object]:
    outcome = _name_outcome(draft, estimate)
    figures = _say_figures(estimate.figures, estimate.is_sound)
    return {
        **figures,
        "of_outcome": outcome and draft.say("of_outcome", outcome=outcome),
        "subject": outcome and draft.say("for_outcome", outcome=outcome),
        "effect": draft.say("effect", measure=estimate.measure, **figures),
        "measure": draft.words[estimate.measure],
        "quantity": draft.words[_QUANTITIES.get(estimate.measure, "mean")],
        "count": draft.count_studies(len({effect.study for effect in estimate.effects})),
        "people": f"{estimate.people:,}",
    }


def write_pooled(draft: Draft) -> None:
    for number, estimate in enumerate(draft.table.estimates, 1):
        fields = _list_fields(draft, estimate) | {"number": number}
        sentences = [draft.say_sentence("result", **fields)]
        if estimate.effects[1:]:
            first, *_, last = sorted(estimate.effects, key=lambda each: float(each.figures[0]))
            heaviest = max(estimate.effects, key=lambda each: each.weight)
            named = {"first": first, "last": last, "heaviest": heaviest}
            spread = {name: escape(each.study) for name, each in named.items()}
            spread |= {"least": first.figures[0], "most": last.figures[0]}
            sentences.append(draft.say("spread", weight=f"{heaviest.weight:.1f}", **spread))
            sentences.append(draft.say("statistics", statistics=estimate.heterogeneity))
        draft.add(*sentences, *_say_notes(draft, estimate.notes))
        draft.add(f"![]({PurePosixPath(estimate.plot).name})")
        draft.add(draft.say("figure", **fields))


def _say_notes(draft: Draft, notes: Sequence[str]) -> Iterator[Text]:
    """An estimate's notes, worded for a reader. One that `words` lacks stays as it is."""
    for note in notes:
        key = next((k for k in draft.words if " " in k and f"note {note}".startswith(k)), "")
        named = [s for s in draft.table.studies if re.search(rf" {re.escape(s)}(?:[ ;]|\.$)", note)]
        if key and named:
            yield draft.say(key, studies=draft.list_studies(named))
        else:
            yield Text(escape(note.replace("`", "")))


def write_conclusion(draft: Draft) -> None:
    table = draft.table
    for each in table.estimates:
        level = ("low", "moderate", "high")[(each.i2 >= _MODERATE_I2) + (each.i2 >= _HIGH_I2)]
        none = int(each.measure in ("RR", "OR"))
        draft.add(
            draft.say_sentence(each.direction, **_list_fields(draft, each)),
            draft.say("includes" if each.direction == "unclear" else "excludes", none=none),
            draft.say(level if each.effects[1:] else "alone", i2=each.i2),
            draft.words["few"] * (1 < len(each.effects) < _FEW_STUDIES),
            *_say_notes(draft, [note for note in each.notes if not note.startswith(_ON_METHOD)]),
        )
    if not table.estimates:
        found, count = {value.study for value in table.values}, len(table.studies)
        draft.add(draft.say("not_pooled", found=len(found), count=draft.count_studies(count)))


def write_limitations(draft: Draft, lead: str = "") -> None:
    table = draft.table
    named = {
        "empty": [study for study in table.studies if not table.list_values(study)],
        "doubted": [value.study for value in table.values if not value.is_sound],
        "retracted": [line.study for line in table.lines if line.paper.retracted],
    }
    said = [
        draft.say(name, studies=draft.list_studies(list(dict.fromkeys(studies))))
        for name, studies in named.items()
        if studies
    ]
    unfinished = draft.say("unfinished", count=table.missing) if table.missing else ""
    draft.add(lead, unfinished, *said, draft.words["scope"])
