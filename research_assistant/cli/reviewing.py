"""The commands for a literature review: `records` and `screen`."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import research_assistant
from research_assistant.cli.flags import AsJson, Options, with_settings
from research_assistant.cli.studies import Name, show_screening, to_json
from research_assistant.display.escaping import make_printable
from research_assistant.errors import SettingsError

if TYPE_CHECKING:
    from research_assistant import ResearchAssistant, Screening

_EXPORTS = "Database exports: file names, folders or globs."
Output = Annotated[
    Path | None, typer.Option("--output", "-o", help="Save as .ris, .bib, .csv or .xlsx.")
]


@with_settings
def records(
    options: Options,
    files: Annotated[list[str], typer.Argument(help=_EXPORTS)],
    output: Output = None,
    as_json: AsJson = False,
) -> None:
    """Read database exports and merge their duplicates. Exits with 1 when any is not all read."""
    with research_assistant.ResearchAssistant(**options) as assistant:
        read = assistant.records(files)
    problems = list(map(str, read.problems))
    if as_json:
        rows = to_json(rows=read.to_frame(), doubtful=read.doubtful())
        print(json.dumps(rows | {"problems": problems}))
    else:
        print(f"{read.describe()}.")
    for line in [*problems, *([f"Saved {read.save(output)}"] if output else [])]:
        print(make_printable(line), file=sys.stderr)
    raise typer.Exit(int(any(problem.skipped for problem in read.problems)))


@with_settings
def screen(
    options: Options,
    files: Annotated[list[str] | None, typer.Argument(help=f"{_EXPORTS} None, to go on.")] = None,
    include: Annotated[list[str] | None, typer.Option(help="A criterion. Repeat it.")] = None,
    exclude: Annotated[list[str] | None, typer.Option(help="A criterion. Repeat it.")] = None,
    name: Name = None,
    pairs: Annotated[bool, typer.Option("--pairs", help="Decide on doubtful duplicates.")] = False,
    suggest: Annotated[
        int | None, typer.Option(min=1, help="Ask the model about this many unread records.")
    ] = None,
    edits: Annotated[
        Path | None, typer.Option(help="Store what was typed into this table.")
    ] = None,
    output: Output = None,
    prisma: Annotated[Path | None, typer.Option(help="Draw it as .png, .svg or .pdf.")] = None,
    as_json: AsJson = False,
) -> None:
    """Screen records one at a time, the likeliest first, unless a flag asks for something else."""
    from research_assistant.cli import screening_keys
    from research_assistant.display.prisma import check_destination as check_figure
    from research_assistant.review.writing import check_destination

    if prisma:
        check_figure(prisma)
    if output:
        check_destination(output, ())
    with research_assistant.ResearchAssistant(**options) as assistant:
        screening = _open(assistant, options.get("home"), files, include, exclude, name)
        if edits:
            outcomes = screening.apply_edits(edits)["outcome"].value_counts().items()
            said = ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes)
            print(f"Edits: {said or 'none'}.", file=sys.stderr)
        if suggest:
            words = screening.suggest(suggest)["suggestion"].value_counts().items()
            said = ", ".join(f"{count:,} {word}" for word, count in words)
            print(f"The model suggests: {said or 'nothing'}.", file=sys.stderr)
    if pairs:
        screening_keys.ask_about_pairs(screening)
    elif not (edits or suggest or output or prisma or as_json):
        screening_keys.ask_about_records(screening)
    if prisma:
        print(make_printable(f"Saved {screening.prisma().save(prisma)}"), file=sys.stderr)
    show_screening(screening, output, as_json)


def _open(
    assistant: "ResearchAssistant",
    home: str | None,
    files: list[str] | None,
    include: list[str] | None,
    exclude: list[str] | None,
    name: str | None,
) -> "Screening":
    """A new screening, or a stored one, whose criteria stand unless others are given."""
    if not files and (include or exclude or not name):
        raise SettingsError(
            'Name the exports and the criteria, as in `screen "exports/*" --include Adults`. '
            "To go on with a screening, give only its `--name`."
        )
    if files and (include or exclude or not name):
        return assistant.screen(files, include or (), exclude or (), name=name)
    assert name
    if not isinstance(stored := research_assistant.load(name, home), research_assistant.Screening):
        raise SettingsError(f"`{name}` is no screening. Use another `--name`.")
    return (
        assistant.screen(files, **stored.criteria, name=name) if files else assistant.resume(name)
    )
