"""The command's entry point: it registers the subcommands, and prints an error as one line."""

import sys

import typer

from research_assistant.cli import asking, inspecting, reviewing, serving, studies
from research_assistant.display.escaping import make_printable
from research_assistant.errors import ResearchAssistantError

app = typer.Typer(
    help="Answer questions from your documents, your database and the web.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    *(asking.ask, asking.chat, asking.demo, studies.batch, studies.compare, studies.extract),
    *(studies.report, reviewing.records, reviewing.screen),
    *(inspecting.index, serving.app, serving.mcp),
    *(inspecting.doctor, inspecting.threads, inspecting.studies),
    *(studies.load, studies.resume, studies.against),
):
    app.command()(command)
app.command("batches", hidden=True)(inspecting.studies)


def main() -> None:
    try:
        app(prog_name="research-assistant")
    except ResearchAssistantError as error:
        print(f"Error: {make_printable(str(error))}", file=sys.stderr)
        sys.exit(2)
