"""The commands that look into the store: `threads` and `batches`."""

import json
from contextlib import closing
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from research_assistant.cli.flags import AsJson, answer_fields
from research_assistant.display.escaping import make_printable

if TYPE_CHECKING:
    from research_assistant.store.database import Store

Action = Literal["list", "show", "delete"]
Home = Annotated[str | None, typer.Option(help="The folder that holds the store.")]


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


def batches(home: Home = None, as_json: AsJson = False) -> None:
    """List the stored batches, comparisons, extractions and reports, the newest first."""
    from research_assistant.store.studies import list_studies

    with closing(_open_store(home)) as store:
        studies = list_studies(store)
    lines = [f"{each['date']}  {each['finished']:>6,} answers  {each['name']}" for each in studies]
    for line in [json.dumps(studies)] if as_json else lines:
        print(make_printable(line))


def _open_store(home: str | None) -> "Store":
    from research_assistant.settings import Settings
    from research_assistant.store.database import Store
    from research_assistant.workspace import prepare_home

    return Store(prepare_home(Settings.load(home=home).home))
