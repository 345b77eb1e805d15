import pytest

from research_assistant import ResearchAssistant
from research_assistant.testing import ScriptedChatModel


@pytest.fixture
def reports():
    return []


@pytest.fixture
def open_library(folder, home, reports):
    """Writes files into the workspace, and opens an assistant on it."""
    opened = []

    def open_with(files=(), replies=(), **settings):
        for name, content in dict(files).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        given = {"workspace": folder, "home": home, "offline": True, "listener": reports.append}
        model = ScriptedChatModel(replies=list(replies))
        opened.append(ResearchAssistant(model=model, **(given | settings)))
        return opened[-1]

    yield open_with
    for assistant in opened:
        assistant.close()
