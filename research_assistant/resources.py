"""What many conversations can share: the workspace, the database, the index and the store."""

import threading
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Any, cast
from urllib.parse import urlsplit

from research_assistant.agents.custom_prompt import load_prompt
from research_assistant.agents.hub import must_fetch
from research_assistant.agents.styles import check_style
from research_assistant.engine import Engine
from research_assistant.errors import SettingsError
from research_assistant.events import Listener
from research_assistant.agents.tracing import set_up_tracing
from research_assistant.models.choose import name_of
from research_assistant.network import is_loopback
from research_assistant.redaction import secrets_in
from research_assistant.settings import Settings, read_environment
from research_assistant.store.database import Store
from research_assistant.store.private import mark_private
from research_assistant.agents.recording.file import Recorder, Recording
from research_assistant.tools.extra import as_tool
from research_assistant.tools.python.frames import Frame
from research_assistant.tools.python.pandorabox import KEY_VARIABLE, PandoraBox
from research_assistant.tools.python.tool import Sandbox
from research_assistant.tools.search.online.service import Access
from research_assistant.tools.search.searcher import Searcher
from research_assistant.tools.sql.database import Database, find_database
from research_assistant.workspace import Workspace, prepare_home

MOST_KERNELS = 16

_NOTHING_LIVE = {"offline": True, "allow_hosts": (), "search": None, "sandbox": "auto"}


def open_workspace(settings: Settings, hidden: frozenset[Path] = frozenset()) -> Workspace | None:
    return Workspace(settings.workspace, hidden | {settings.home}) if settings.workspace else None


def open_database(settings: Settings, listener: Listener) -> Database | None:
    workspace = open_workspace(settings)
    location = settings.database or (workspace and find_database(workspace))
    return Database(location, listener) if location else None


def open_searcher(
    settings: Settings, listener: Listener, hidden: frozenset[Path] = frozenset()
) -> Searcher:
    access = Access(
        environment=read_environment(), offline=settings.offline, allow_hosts=settings.allow_hosts
    )
    home = prepare_home(settings.home)
    return Searcher(settings.search, open_workspace(settings, hidden), home, listener, access)


def open_sandbox(settings: Settings, environment: Mapping[str, str]) -> Sandbox:
    if settings.sandbox in ("auto", "none"):
        return cast(Sandbox, settings.sandbox)
    if KEY_VARIABLE not in environment:
        raise SettingsError(f"A PandoraBox server needs a key. Set {KEY_VARIABLE}.")
    url = urlsplit(settings.sandbox)
    allowed = is_loopback(settings.sandbox) or {url.hostname, url.netloc} & {*settings.allow_hosts}
    if settings.offline and not allowed:
        raise SettingsError(
            f"`offline` keeps Python from the server {url.hostname}. Add it to `allow_hosts`."
        )
    return PandoraBox(settings.sandbox, environment[KEY_VARIABLE])


class Resources:
    """Mistakes in the settings show at once."""

    def __init__(
        self,
        settings: Settings,
        listener: Listener,
        *,
        environment: Mapping[str, str] | None = None,
        hidden: frozenset[Path] = frozenset(),
        today: date | None = None,
    ) -> None:
        check_style(settings.style)
        self.settings, self.listener, self.today = settings, listener, today
        self.environment = read_environment() if environment is None else environment
        set_up_tracing(self.environment, listener, offline=settings.offline)
        self.recording = Recording(settings.replay) if settings.replay else None
        self.recorder = Recorder(settings.record) if settings.record else None
        if settings.record:
            mark_private(settings.home, settings.record)
        key = [settings.api_key.get_secret_value()] if settings.api_key else []
        self.secrets = (*secrets_in(self.environment), *key)
        if self.recording:  # No tool will run, so nothing that one needs has to be there.
            settings = settings.model_copy(update=_NOTHING_LIVE)
        self.workspace = open_workspace(settings, hidden)
        self.database = None if self.recording else open_database(settings, listener)
        self.searcher = open_searcher(settings, listener, hidden)
        self.sandbox = open_sandbox(settings, self.environment)
        self.extra_tools = [as_tool(given) for given in settings.tools]
        self._prompt = None
        out_of_reach = self.recording and must_fetch(settings.prompt, settings.home)
        if settings.prompt is not None and not out_of_reach:
            self._prompt = load_prompt(settings.prompt, settings.home, self.environment)
        self.kernel_places = threading.Semaphore(MOST_KERNELS)
        self.frames: dict[str, Frame] = {}
        self._store: Store | None = None
        self._lock = threading.Lock()

    def engine(self, model: Any, *, alias: str = "", shared: bool = False) -> Engine:
        """Without an alias, `model` stands for the assistant's own."""
        named = self.settings.model or self.environment.get("MODEL_NAME")
        return Engine(
            self.settings.model_copy(update={"model": model}),
            self.environment,
            self.listener,
            prompt=self._prompt,
            recording=self.recording,
            alias=alias or (named and name_of(named)),
            own=not alias,
            shared=shared,
        )

    @property
    def store(self) -> Store:
        with self._lock:
            self._store = self._store or Store(self.settings.home)
            return self._store

    def close(self) -> None:
        self.searcher.close()
        for part in (self.database, self._store):
            if part:
                part.close()
