"""The commands for many questions: `batch`, `compare`, `extract`, `report`, and stored ones."""

import json
import math
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import research_assistant
from research_assistant.cli.flags import AsJson, Options, Type, answer_fields, with_settings
from research_assistant.cli.inspecting import Home
from research_assistant.cli.types import TYPE_HELP, read_columns, read_mapping, read_type
from research_assistant.display.escaping import format_cost, make_printable, summarize_checks
from research_assistant.errors import SettingsError
from research_assistant.evidence.doubts import count_claims, describe_counts, list_doubts

if TYPE_CHECKING:
    from research_assistant import Answer, Batch, Comparison, Extraction, Screening
    from research_assistant.results import Usage

File = Annotated[Path, typer.Argument(help="A CSV, TSV, Excel, JSON, JSONL or text file.")]
Name = Annotated[str | None, typer.Option(help="The name to save under. Reuse it to resume.")]
Stored = Annotated[str, typer.Argument(help="The name of a stored study.")]
Concurrency = Annotated[int | None, typer.Option(help="How many questions to run at once.")]
Column = Annotated[str | None, typer.Option(help="The heading of the question column.")]
Template = Annotated[str | None, typer.Option(help='Makes each question, as "Is {drug} safe?".')]
Cluster = Annotated[str | None, typer.Option(help="The address of a Dask scheduler.")]
Retry = Annotated[str | None, typer.Option(help="Statuses to ask again, separated by commas.")]
Output = Annotated[Path | None, typer.Option("--output", "-o", help="Save the results here.")]
Scorer = Annotated[str | None, typer.Option(help="One of default, exact, f1, judge, rule+judge.")]
Documents = Annotated[list[str] | None, typer.Argument(help="File names or globs. Default: all.")]
_STYLES_HELP = "Styles, separated by commas. Default: all seven built-in (no `code` on PandoraBox)."


@with_settings
def batch(
    options: Options,
    questions: File,
    output: Output = None,
    name: Name = None,
    concurrency: Concurrency = None,
    column: Column = None,
    template: Template = None,
    cluster: Cluster = None,
    type_: Type = None,
    retry: Retry = None,
    as_json: AsJson = False,
) -> None:
    """Answer a file of questions. Exits with 1 when any is not answered."""
    _check_output(output, questions)
    with research_assistant.ResearchAssistant(**options) as assistant:
        answers = assistant.batch(
            questions,
            name,
            concurrency,
            column,
            cluster,
            template=template,
            output=read_type(type_),
            retry=retry,
        )
    _show_batch(answers, output, as_json)


def _show_batch(answers: "Batch", output: Path | None, as_json: bool) -> None:
    _save(answers, output)
    if as_json:
        print(json.dumps([answer_fields(answer) for answer in answers], default=str))
    elif output is None:
        for answer in answers:
            said = answer.text if answer.status == "answered" else f"({answer.error})"
            lines = [f"? {answer.question}", said, *list_doubts(answer), ""]
            print(make_printable("\n".join(lines)))
    answered = sum(answer.status == "answered" for answer in answers)
    claims = f" Claims: {counts}." if (counts := describe_counts(count_claims(answers))) else ""
    total = len(answers) + answers.missing
    print(
        f"{answered:,} of {total:,} answered.{claims} {_describe_usage(answers.usage)}.",
        file=sys.stderr,
    )
    raise typer.Exit(0 if answered == total else 1)


@with_settings
def compare(
    options: Options,
    questions: File,
    styles: Annotated[list[str] | None, typer.Option(help=_STYLES_HELP)] = None,
    models: Annotated[list[str] | None, typer.Option(help="Models, separated by commas.")] = None,
    arms: Annotated[Path | None, typer.Option(help="A JSON or TOML file of named arms.")] = None,
    repeats: Annotated[int, typer.Option(help="How often to ask each question.")] = 1,
    scorer: Scorer = None,
    rubric: Annotated[str, typer.Option(help="What a judge is to count as right.")] = "",
    output: Output = None,
    name: Name = None,
    concurrency: Concurrency = None,
    column: Column = None,
    template: Template = None,
    cluster: Cluster = None,
    type_: Type = None,
    retry: Retry = None,
    as_json: AsJson = False,
) -> None:
    """Compare styles or models on a file of questions, and say whether any does better."""
    _check_output(output, questions, also=(".html", ".tex", ".md"))
    with research_assistant.ResearchAssistant(**options) as assistant:
        comparison = assistant.compare(
            questions,
            styles and ",".join(styles),
            models and ",".join(models),
            repeats,
            scorer,
            rubric=rubric,
            name=name,
            concurrency=concurrency,
            column=column,
            template=template,
            cluster=cluster,
            arms=read_mapping(arms) if arms else None,
            output=read_type(type_),
            retry=retry,
        )
    _show_comparison(comparison, output, as_json)


def _show_comparison(comparison: "Comparison", output: Path | None, as_json: bool) -> None:
    _save(comparison, output)
    summary, failures = comparison.summary(), comparison.failures()
    if as_json:
        pairs = comparison.pairs()
        rows = to_json(summary=summary.reset_index(), pairs=pairs, failures=failures.reset_index())
        rows |= to_json(changes=comparison.changes()) if comparison.matched else {}
        about = {key: getattr(comparison, key) for key in ("name", "verdict", "finished")}
        usage = {
            k: None if v is None or math.isnan(v) else v for k, v in vars(comparison.usage).items()
        }
        print(json.dumps({**about, **rows, "usage": usage}))
    else:
        shown = [summary.round(3).to_string(na_rep="-"), failures.to_string(), comparison.verdict]
        print(make_printable("\n\n".join(shown)))
    print(f"{_describe_usage(comparison.usage)}; {comparison.period}.", file=sys.stderr)


@with_settings
def extract(
    options: Options,
    files: Documents = None,
    column: Annotated[
        list[str] | None,
        typer.Option("--column", "-c", help=f"A column, as NAME[:TYPE]=MEANING ({TYPE_HELP})."),
    ] = None,
    columns: Annotated[Path | None, typer.Option(help="A JSON or TOML file of columns.")] = None,
    rows: Annotated[str | None, typer.Option(help='Several rows a paper: "each outcome".')] = None,
    output: Output = None,
    name: Name = None,
    concurrency: Concurrency = None,
    cluster: Cluster = None,
    retry: Retry = None,
    as_json: AsJson = False,
) -> None:
    """Make a table from the workspace's documents. Exits with 1 when any row failed."""
    if not (column or columns):
        raise typer.BadParameter('Name the columns, as in --column "n:int=Participants enrolled".')
    wanted = read_columns(column or [], columns)
    _check_output(output, None)
    with research_assistant.ResearchAssistant(**options) as assistant:
        table = assistant.extract(
            wanted,
            files or None,
            rows=rows,
            name=name,
            concurrency=concurrency,
            cluster=cluster,
            retry=retry,
        )
    _show_extraction(table, output, as_json)


def _show_extraction(table: "Extraction", output: Path | None, as_json: bool) -> None:
    _save(table, output)
    if as_json:
        rows = to_json(rows=table.to_frame(), evidence=table.evidence())
        print(
            json.dumps(
                {"name": table.name, **rows, "errors": table.errors, "finished": table.finished}
            )
        )
    elif output is None:
        print(make_printable(table.to_frame().to_string(index=False, na_rep="-")))
    cells = [
        (row.file + f", row {row.row}" * bool(table.each), name, cell)
        for row in table.rows
        for name, cell in row.cells.items()
    ]
    doubted = [f"{file}: {name}: {cell.doubt}" for file, name, cell in cells if cell.doubt]
    problems = [f"{file}: {error}" for file, error in table.errors.items()]
    problems += [f"{row.file}: {line}" for row in table.rows for line in row.unread.splitlines()]
    if table.missing:
        total, unit = table.documents + table.missing, "documents" if table.each else "rows"
        problems.append(f"Unfinished: {table.documents:,} of {total:,} {unit}.")
    for line in [*problems, *doubted]:
        print(make_printable(line), file=sys.stderr)
    if counts := describe_counts(Counter(cell.state for *_, cell in cells if cell.state)):
        print(f"Values: {counts}.", file=sys.stderr)
    raise typer.Exit(1 if table.errors or table.missing else 0)


@with_settings
def report(
    options: Options,
    topic: Annotated[str, typer.Argument(help="What the report is about.")],
    files: Documents = None,
    table: Annotated[str | None, typer.Option(help="Write from this stored extraction.")] = None,
    outline: Annotated[list[str] | None, typer.Option(help="A heading; repeat it.")] = None,
    output: Output = None,
    csl: Annotated[str | None, typer.Option(help="The output's citation style, as apa.")] = None,
    name: Name = None,
    concurrency: Concurrency = None,
    retry: Retry = None,
    as_json: AsJson = False,
) -> None:
    """Write a cited report, as Markdown or to a file. Exits with 1 when a section failed."""
    from research_assistant.display.saving import check_destination

    if output:
        check_destination(output, csl)
    elif csl:
        raise SettingsError("`--csl` is the style of a saved file. Name one with `--output`.")
    cells = None if table is None else research_assistant.load(table, options.get("home"))
    with research_assistant.ResearchAssistant(**options) as assistant:
        answer = assistant.report(
            topic,
            files or None,
            table=cells,
            outline=outline or None,
            name=name,
            concurrency=concurrency,
            retry=retry,
        )
    _show_report(answer, output, as_json, csl)


def _show_report(
    answer: "Answer", output: Path | None, as_json: bool, csl: str | None = None
) -> None:
    _save(answer, output, csl=csl)
    if as_json:
        print(json.dumps(answer_fields(answer), default=str))
    elif output is None:
        print(make_printable(answer.to_markdown()))
    print(make_printable(answer.error or summarize_checks(answer)), file=sys.stderr)
    raise typer.Exit(0 if answer.status == "answered" else 1)


def load(name: Stored, output: Output = None, home: Home = None, as_json: AsJson = False) -> None:
    """Show or save a stored study, with no model or key. Exits with 1 when it is unfinished."""
    _show(research_assistant.load(name, home), output, as_json)


@with_settings
def resume(
    options: Options,
    name: Stored,
    output: Output = None,
    concurrency: Concurrency = None,
    retry: Retry = None,
    as_json: AsJson = False,
) -> None:
    """Run a stored study to its end, with its stored questions and settings."""
    with research_assistant.ResearchAssistant(**options) as assistant:
        result = assistant.resume(name, concurrency=concurrency, retry=retry)
    _show(result, output, as_json)


def against(
    name: Stored,
    other: Annotated[str, typer.Argument(help="The comparison to set it against.")],
    output: Output = None,
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """Set one stored comparison against another, and list what got better and worse."""
    first, second = (research_assistant.load(each, home) for each in (name, other))
    if not isinstance(first, research_assistant.Comparison):
        raise SettingsError(f"`{name}` is no comparison. Name one that `compare` made.")
    _show_comparison(first.against(second), output, as_json)


def show_screening(screening: "Screening", output: Path | None, as_json: bool) -> None:
    _save(screening, output)
    counts, stop = screening.prisma(), screening.can_stop()
    if as_json:
        about = {"name": screening.name, "finished": screening.finished, "prisma": vars(counts)}
        about |= {"can_stop": bool(stop), "p_value": stop.p_value}
        print(json.dumps(about | to_json(rows=screening.to_frame())))
    else:
        print(f"{counts!r}\n{stop!r}")


def _show(result: Any, output: Path | None, as_json: bool) -> None:
    """Show a study as the command that makes it does."""
    shows: dict[str, Callable[[Any, Path | None, bool], None]] = {
        "Batch": _show_batch,
        "Comparison": _show_comparison,
        "Extraction": _show_extraction,
        "Report": _show_report,
        "Screening": show_screening,
    }
    shows[type(result).__name__](result, output, as_json)
    raise typer.Exit(0 if result.finished else 1)


def _check_output(output: Path | None, questions: Path | None, also: tuple[str, ...] = ()) -> None:
    """Refuse a wrong output name, or a file that has been edited, before any question is asked."""
    from research_assistant.studies.export import check_destination
    from research_assistant.studies.writing import check_unedited

    if output:
        check_unedited(check_destination(output, questions and questions.resolve(), also))


def _describe_usage(usage: "Usage") -> str:
    cost = "" if usage.cost is None else f", {format_cost(usage.cost)}"
    if math.isnan(usage.tokens):
        return "Some tokens were not seen"
    return f"{usage.tokens:,} tokens{cost} in all"


def _save(results: Any, output: Path | None, **options: Any) -> None:
    if output:
        print(f"Saved {results.save(output, **options)}", file=sys.stderr)


def to_json(**frames: Any) -> Any:
    """The DataFrames as JSON's values. pandas' own `to_json` would round 3e-12 to 0."""
    from research_assistant.studies.rows import to_plain

    return to_plain({name: frame.to_dict("records") for name, frame in frames.items()})
