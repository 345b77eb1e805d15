import pytest
from typer.testing import CliRunner

from research_assistant.cli.main import app


@pytest.fixture
def run(server):
    """Runs a command against the scripted server."""

    def run_command(*words, input=None):
        model = ["--model", "scripted", "--base-url", server.url, "--offline"]
        return CliRunner().invoke(app, [*map(str, words), *model], input, catch_exceptions=False)

    return run_command
