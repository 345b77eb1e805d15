import os

import pytest

from research_assistant import ResearchAssistant
from research_assistant.documents import ocr
from research_assistant.documents.pdf import scans
from research_assistant.sample import copy_sample
from research_assistant.tools.base import ToolContext
from research_assistant.workspace import Workspace, prepare_home
from tests.browser import browser, page  # noqa: F401 (fixtures)
from tests.chat_server import ChatServer

OUTSIDE_SETTINGS = (
    "RESEARCH_ASSISTANT_",
    "OPENAI_",
    "AZURE_OPENAI_",
    "ANTHROPIC_",
    "GOOGLE_",
    "GEMINI_",
    "OLLAMA_",
    "MODEL_NAME",
    "LANGCHAIN_",
    "LANGSMITH_",
    "TAVILY_",
    "PANDORABOX_",
)


@pytest.fixture(autouse=True, scope="session")
def state(tmp_path_factory):
    """The digests of the files that tests save are kept out of the developer's own folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(path := tmp_path_factory.mktemp("state")))
        yield path


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test sees the developer's keys or `.env`, or writes into the checkout."""
    for name in list(os.environ):
        if name.startswith(OUTSIDE_SETTINGS):
            monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def ocr_pictures(monkeypatch):
    """The pictures that reach OCR, which is scripted."""
    seen = []

    def recognise(picture):
        seen.append(picture)
        return [ocr.Box("318 herons", 0, 200, 0, 20, 1)]

    monkeypatch.setattr(ocr, "has_ocr", lambda: True)
    monkeypatch.setattr(scans, "recognise", recognise)
    return seen


@pytest.fixture
def folder(tmp_path):
    """An empty workspace folder."""
    path = tmp_path.resolve() / "workspace"
    path.mkdir()
    return path


@pytest.fixture
def home(tmp_path):
    return prepare_home(tmp_path.resolve() / "home")


@pytest.fixture
def context(folder, home):
    return ToolContext(workspace=Workspace(folder), outputs=home / "outputs" / "test", offline=True)


@pytest.fixture
def server():
    scripted = ChatServer()
    yield scripted
    scripted.close()


@pytest.fixture
def sample(folder):
    return copy_sample(folder)


@pytest.fixture
def make(server, sample, home):
    """Makes assistants on the sample workspace whose model is the scripted server."""
    made = []

    def make_assistant(**settings):
        model = {} if "model" in settings else {"model": "scripted", "base_url": server.url}
        defaults = {"workspace": sample, "home": home, "offline": True, **model}
        made.append(ResearchAssistant(**(defaults | settings)))
        return made[-1]

    yield make_assistant
    for assistant in made:
        assistant.close()
