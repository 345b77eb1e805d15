"""The walk through one question in docs/architecture.md is what the code does."""

import re
import sys
from pathlib import Path

import research_assistant
from tests.chat_server import native, says

PACKAGE = Path(research_assistant.__file__).parent
PAGE = Path(__file__).parent.parent / "docs" / "architecture.md"


def test_a_question_takes_the_documented_way_and_meets_no_recording(make, server):
    walk = re.findall(r"^\| \d+ \| `(\S+)`: `(\S+)`", PAGE.read_text(encoding="utf-8"), re.M)
    server.script(native(("query_sqlite", {"sql_query": "SELECT 7"})), says("There are 7."))
    assistant, called = make(), []

    def note(frame, event, _):
        if event == "call" and frame.f_code.co_filename.startswith(str(PACKAGE)):
            file = Path(frame.f_code.co_filename).relative_to(PACKAGE).as_posix()
            called.append((file, frame.f_code.co_qualname))

    sys.setprofile(note)
    try:
        assistant.ask("How many papers are there?")
    finally:
        sys.setprofile(None)

    assert [place for place in dict.fromkeys(called) if place in walk] == walk
    assert len({file for file, _ in walk}) == 7
    assert not [file for file, _ in called if "recording" in file]
