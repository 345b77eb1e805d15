"""The `doctor` command."""

import json
from dataclasses import asdict

import typer

from research_assistant.cli.flags import AsJson, Options, with_settings
from research_assistant.display.escaping import make_printable

_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red"}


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
