"""The commands that show how things stand: `doctor`, `index`, `threads` and `studies`."""

import json
from contextlib import closing
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import research_assistant
from research_assistant.cli.flags import AsJson, Options, answer_fields, with_settings
from research_assistant.display.escaping import make_printable

if TYPE_CHECKING:
    from research_assistant.store.database import Store

Action = Literal["list", "show", "delete"]
Home = Annotated[str | None, typer.Option(help="The folder that holds the store.")]
_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red"}


def threads(
    action: Annotated[Action, typer.Argument(help="What to do.")] = "list",
    name: Annotated[str | None, typer.Argument(help="The thread to show or delete.")] = None,
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """List the stored conversations, or show or delete one."""
    from research_assistant.store.threads import Thread, list_threads

    if (action == "list") != (name is None):
        raise typer.BadParameter("Write `threads`, `threads show NAME` or `threads delete NAME`.")
    with closing(_open_store(home)) as store:
        if name is None:
            data: object = (lines := list_threads(store))
        elif action == "delete":
            Thread(store, name).delete()
            data, lines = {"deleted": name}, [f"Deleted {name}."]
        else:
            (thread := Thread(store, name)).check_exists()
            answers = thread.answers()
            data = [answer_fields(answer) for answer in answers]
            lines = [f"? {a.question}\n{a.text or a.error}\n" for a in answers]
    for line in [json.dumps(data, default=str)] if as_json else lines:
        print(make_printable(line))


def studies(home: Home = None, as_json: AsJson = False) -> None:
    """List the stored studies of every kind, the newest first."""
    found = research_assistant.list_studies(home)
    for line in [json.dumps(found)] if as_json else map(_describe_study, found):
        print(make_printable(line))


def _describe_study(study: dict[str, Any]) -> str:
    total = "" if study["total"] in (None, study["done"]) else f" of {study['total']:,}"
    count = f"{study['done']:,}{total} {study['unit']}"
    state = "" if study["finished"] else "  (damaged)" if "problem" in study else "  (unfinished)"
    return f"{study['date']}  {study['kind']:<7}  {count:>20}  {study['name']}{state}"


def _open_store(home: str | None) -> "Store":
    from research_assistant.settings import Settings
    from research_assistant.store.database import Store
    from research_assistant.workspace import prepare_home

    return Store(prepare_home(Settings.load(home=home).home))


@with_settings
def index(options: Options, as_json: AsJson = False) -> None:
    """Bring the workspace's index up to date now. --json lists its documents."""
    with research_assistant.ResearchAssistant(**options) as assistant:
        assistant.index()
        library = assistant.library()
    if as_json:
        print(library.to_json(orient="records"))
        return
    known, problems = (sum(library[column] != "") for column in ("authors", "problem"))
    print(f"Documents: {len(library)}. With known authors: {known}. With a problem: {problems}.")
    for file in library["file"][library["retracted"].astype(bool)]:
        print(make_printable(f"RETRACTED: {file}"))


@with_settings
def doctor(options: Options, as_json: AsJson = False) -> None:
    """Check the model, database, sandbox, Python, search and fonts. Exits with 1 on a problem."""
    from research_assistant.cli.diagnosis import diagnose
    from research_assistant.display.progress import ProgressView
    from research_assistant.settings import Settings

    findings = []
    for finding in diagnose(Settings.load(**options), ProgressView()):
        findings.append(finding)
        if not as_json:
            state = typer.style(f"{finding.state:<8}", fg=_COLOURS[finding.state])
            typer.echo(f"{state} {finding.part:<12} {make_printable(finding.detail)}")
    if as_json:
        print(json.dumps([asdict(finding) for finding in findings]))
    raise typer.Exit(int(any(finding.state == "problem" for finding in findings)))
