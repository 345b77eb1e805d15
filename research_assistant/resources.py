"""What many conversations can share: the model, the workspace, the database and the index."""

import threading
from collections.abc import Mapping
from typing import cast
from urllib.parse import urlsplit

from research_assistant.agents.custom_prompt import check_prompt, load_prompt
from research_assistant.agents.styles import check_style, find_style
from research_assistant.errors import SettingsError
from research_assistant.events import Listener
from research_assistant.models.choose import choose_model, local_spec
from research_assistant.models.model import Model
from research_assistant.settings import Settings, read_environment
from research_assistant.store.database import Store
from research_assistant.tools.extra import as_tool
from research_assistant.tools.python.pandorabox import KEY_VARIABLE, PandoraBox
from research_assistant.tools.python.tool import Sandbox
from research_assistant.tools.search.online.service import Access
from research_assistant.tools.search.searcher import Searcher
from research_assistant.tools.sql.database import Database, find_database
from research_assistant.workspace import Workspace, prepare_home


def open_workspace(settings: Settings) -> Workspace | None:
    return Workspace(settings.workspace, frozenset({settings.home})) if settings.workspace else None


def open_database(settings: Settings, listener: Listener) -> Database | None:
    workspace = open_workspace(settings)
    location = settings.database or (workspace and find_database(workspace))
    return Database(location, listener) if location else None


def open_searcher(settings: Settings, listener: Listener) -> Searcher:
    access = Access(
        environment=read_environment(), offline=settings.offline, allow_hosts=settings.allow_hosts
    )
    home = prepare_home(settings.home)
    return Searcher(settings.search, open_workspace(settings), home, listener, access)


def open_sandbox(settings: Settings, environment: Mapping[str, str]) -> Sandbox:
    if settings.sandbox in ("auto", "none"):
        return cast(Sandbox, settings.sandbox)
    if KEY_VARIABLE not in environment:
        raise SettingsError(f"A PandoraBox server needs a key. Set {KEY_VARIABLE}.")
    url = urlsplit(settings.sandbox)
    allowed = {"localhost", "127.0.0.1", "::1", *settings.allow_hosts}
    if settings.offline and not {url.hostname, url.netloc} & allowed:
        raise SettingsError(
            f"`offline` keeps Python from the server {url.hostname}. Add it to `allow_hosts`."
        )
    return PandoraBox(settings.sandbox, environment[KEY_VARIABLE])


class Resources:
    """Mistakes in the settings show at once. The embedded model waits until it is needed."""

    def __init__(self, settings: Settings, listener: Listener) -> None:
        check_style(settings.style)
        self.settings, self.listener = settings, listener
        self.environment = read_environment()
        self.embedded = local_spec(settings, self.environment) is not None
        self._lock = threading.Lock()
        self._model = None if self.embedded else self._choose_model()
        self.workspace = open_workspace(settings)
        self.database = open_database(settings, listener)
        self.searcher = open_searcher(settings, listener)
        self.sandbox = open_sandbox(settings, self.environment)
        self.extra_tools = [as_tool(given) for given in settings.tools]
        self.prompt = None
        if settings.prompt is not None:
            self.prompt = load_prompt(settings.prompt, settings.home, self.environment)
            if self._model:
                check_prompt(self.prompt, find_style(settings.style, self._model))
        self._store: Store | None = None

    @property
    def store(self) -> Store:
        with self._lock:
            self._store = self._store or Store(self.settings.home)
            return self._store

    @property
    def model(self) -> Model:
        with self._lock:
            self._model = self._model or self._choose_model()
            return self._model

    @property
    def observation_chars(self) -> int:
        """The embedded model reads slowly; on any model, a few results have to fit the context."""
        if self.settings.max_observation_chars:
            return self.settings.max_observation_chars
        return 3000 if self.embedded else min(8000, self.model.context_tokens // 2)

    def close(self) -> None:
        self.searcher.close()
        for part in (self.database, self._store):
            if part:
                part.close()

    def _choose_model(self) -> Model:
        return choose_model(self.settings, self.environment, self.listener)
