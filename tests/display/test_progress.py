"""Progress, where the output is a log."""

from research_assistant.display import progress
from research_assistant.events import Progress


def test_an_unchanged_line_is_not_repeated(capsys, monkeypatch):
    monkeypatch.setattr(progress, "_LOG_SECONDS", 0)
    view = progress.ProgressView()
    for done in (0, 0, 0, 5):
        view(Progress(task="Reading", done=done, total=9, unit="tokens"))
    assert capsys.readouterr().err == "Reading: 0 of 9 tokens\nReading: 5 of 9 tokens\n"
