"""The databases, indexes, models, MCP servers and store that arms and conversations share."""

import os
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

import sqlalchemy as sa
from pydantic import SecretStr

from research_assistant.agents.prompt_hub import find_hub_url, must_fetch
from research_assistant.errors import SettingsError
from research_assistant.events import Listener, Report
from research_assistant.library.cache import ParseCache
from research_assistant.library.library import Library
from research_assistant.library.scrubbing import scrub_caches
from research_assistant.models.choose import choose_model
from research_assistant.models.embeddings import Embedder, check_embeddings_offline
from research_assistant.models.model import Model
from research_assistant.models.throttle import Throttle
from research_assistant.network import check_reachable, disable_telemetry
from research_assistant.redaction import find_secrets, is_distinctive
from research_assistant.settings import Settings, read_environment
from research_assistant.store.database import Store
from research_assistant.tools.mcp.config import read_servers
from research_assistant.tools.mcp.connection import Connection
from research_assistant.tools.python.frames import Frame
from research_assistant.tools.python.interpreter import Interpreter, find_interpreter
from research_assistant.tools.python.pandorabox import KEY_VARIABLE, PandoraBox
from research_assistant.tools.python.tool import Sandbox
from research_assistant.tools.search.online.service import SearchAccess
from research_assistant.tools.search.searcher import Searcher
from research_assistant.tools.sql.database import Database
from research_assistant.tools.sql.files import find_databases, write_location
from research_assistant.workspace import Workspace, prepare_home

T = TypeVar("T")

MOST_KERNELS = 16
_MODEL_SETTINGS = (
    *("model", "base_url", "api_key", "temperature", "max_tokens"),
    *("context_tokens", "model_options", "timeout"),
)


class Resources:
    """Opens each resource on first use, and shares it among all settings that name the same one."""

    def __init__(
        self,
        listener: Listener,
        *,
        environment: Mapping[str, str] | None = None,
        hidden: frozenset[Path] = frozenset(),
        study_date: date | None = None,
    ) -> None:
        """A study passes the files that its tools must not see, and the date that it began on."""
        disable_telemetry()
        self.environment = read_environment() if environment is None else environment
        self.hidden, self.study_date = hidden, study_date
        self.frames: dict[str, Frame] = {}
        self.kernel_slots = threading.Semaphore(MOST_KERNELS)
        self._listener = ContextVar("listener", default=listener)
        self._opened: dict[Hashable, Any] = {}
        self._lock = threading.RLock()

    def listener(self, report: Report) -> None:
        """Pass a report to the listener of the work in progress."""
        self._listener.get()(report)

    @contextmanager
    def report_to(self, listener: Listener) -> Iterator[None]:
        """Send the reports of the work inside the block to another listener."""
        token = self._listener.set(listener)
        try:
            yield
        finally:
            self._listener.reset(token)

    def open_once(self, make: Callable[[], T], *key: Any) -> T:
        """The resource with this key, which `make` creates on first use."""
        if (found := _to_hashable(key)) not in self._opened:
            with self._lock:
                if found not in self._opened:
                    self._opened[found] = make()
        return cast(T, self._opened[found])

    def secrets(self, settings: Settings) -> tuple[str, ...]:
        """The keys to mask: the environment's, and those that the settings hold."""
        holders = (settings, settings.model, settings.judge, settings.embeddings)
        held = (value for each in holders for value in getattr(each, "__dict__", {}).values())
        servers = read_servers(settings.mcp, self.environment)
        return (
            *find_secrets(self.environment),
            *(value.get_secret_value() for value in held if isinstance(value, SecretStr)),
            *(secret for server in servers for secret in server.secrets),
        )

    def check_offline(self, settings: Settings) -> None:
        """Refuse a hub prompt or a retriever that `offline` rules out."""
        if not settings.offline or settings.replay:
            return
        if must_fetch(settings.prompt, settings.home):
            check_reachable(find_hub_url(self.environment), settings.allow_hosts, "a hub `prompt`")
        for retriever in settings.search or ():
            if model := getattr(getattr(retriever, "vectorstore", None), "embeddings", None):
                check_embeddings_offline(model, settings.allow_hosts)

    def workspace(self, settings: Settings) -> Workspace | None:
        # The list of retractions is no document, and a newer one must make no answer stale.
        root, own = settings.workspace, filter(None, [settings.home, settings.retractions])
        return Workspace(root, self.hidden.union(own)) if root else None

    def find_databases(self, settings: Settings) -> dict[str, Path]:
        """The workspace's database files by name, when the settings name no database."""
        if settings.database or not (workspace := self.workspace(settings)):
            return {}
        find = partial(find_databases, workspace, self.listener)
        return self.open_once(find, "found", settings.workspace)

    def database(self, settings: Settings) -> Database | None:
        check_database_reachable(settings)
        location = settings.database or write_location(self.find_databases(settings))
        return self.open_database(location) if location else None

    def open_database(self, location: str | Path) -> Database:
        return self.open_once(lambda: Database(location, self.listener), "database", str(location))

    def interpreter(self, settings: Settings) -> Interpreter:
        if settings.python and settings.sandbox not in ("auto", "none"):
            raise SettingsError("`python` is a program here, so it cannot go with a PandoraBox.")
        key = settings.python, settings.workspace
        return self.open_once(lambda: find_interpreter(*key), "python", *key)

    def documents(self, settings: Settings) -> ParseCache:
        def mask_secrets() -> None:
            secrets = [
                each for each in map(str.strip, self.secrets(settings)) if is_distinctive(each)
            ]
            cache.add_secrets(secrets)
            scrub_caches(settings.home, secrets)

        cache = self.open_once(lambda: ParseCache(settings.home), "documents", settings.home)
        holders = settings.api_key, settings.model, settings.judge, settings.embeddings
        self.open_once(mask_secrets, "secrets", settings.home, settings.mcp, *holders)
        return cache

    def library(self, settings: Settings) -> Library | None:
        def open_embedder() -> Embedder:
            return Embedder(name, self.environment, self.listener, cache.secrets)

        def open_library() -> Library | None:
            if not (workspace := self.workspace(settings)):
                return None
            return Library(workspace, settings.home, self.listener, cache, embedder, listed)

        name, cache, listed = settings.embeddings, self.documents(settings), settings.retractions
        if name is not None and not settings.workspace:
            raise SettingsError("`embeddings` searches a workspace. Pass `workspace=` a folder.")
        embedder = None if name is None else self.open_once(open_embedder, "embedder", name)
        if embedder and settings.offline:
            embedder.check_offline(settings.allow_hosts)
        return self.open_once(open_library, "library", settings.workspace, name, listed)

    def searcher(self, settings: Settings) -> Searcher:
        def open_searcher() -> Searcher:
            access = SearchAccess(environment=self.environment, offline=offline, allow_hosts=hosts)
            home, workspace = prepare_home(settings.home), self.workspace(settings)
            return Searcher(search, workspace, home, self.listener, access, library, listed)

        search, offline, hosts = settings.search, settings.offline, tuple(settings.allow_hosts)
        self.check_offline(settings)
        library, listed = self.library(settings), settings.retractions
        return self.open_once(open_searcher, "searcher", search, library, offline, hosts, listed)

    def sandbox(self, settings: Settings) -> Sandbox:
        if settings.sandbox in ("auto", "none"):
            return cast(Sandbox, settings.sandbox)
        if KEY_VARIABLE not in self.environment:
            raise SettingsError(f"A PandoraBox server needs a key. Set {KEY_VARIABLE}.")
        _check_reachable(settings.sandbox, settings, "Python")
        return PandoraBox(settings.sandbox, self.environment[KEY_VARIABLE])

    def mcp_servers(self, settings: Settings) -> list[Connection]:
        servers = read_servers(settings.mcp, self.environment)
        for server in filter(lambda each: each.url, servers):
            _check_reachable(server.url, settings, f"the MCP tools of `{server.name}`")
        return [
            self.open_once(
                partial(Connection, each, settings.tool_timeout), "mcp", each.model_dump()
            )
            for each in servers
        ]

    def model(self, settings: Settings) -> Model:
        def open_model() -> Model:
            model = choose_model(settings, self.environment, self.listener)
            throttle = Throttle(model.slots) if model.embedded else Throttle()
            return replace(model, throttle=throttle) if self.study_date else model

        # A default leaves a model object's own value, which the same value replaces if it is given.
        given = "temperature" in settings.model_fields_set
        values = (getattr(settings, name) for name in _MODEL_SETTINGS)
        return self.open_once(open_model, "model", given, *values)

    def store(self, settings: Settings) -> Store:
        return self.open_once(lambda: Store(settings.home), "store", settings.home)

    def close(self) -> None:
        for resource in list(self._opened.values()):
            if isinstance(resource, Searcher | Database | Store | Connection):
                resource.close()

    @contextmanager
    def close_on_error(self) -> Iterator[None]:
        """Close everything if the block fails, as a set-up may already have started a server."""
        try:
            yield
        except BaseException:
            self.close()
            raise


def check_database_reachable(settings: Settings) -> None:
    """Refuse a database server that `offline` rules out."""
    if settings.offline and settings.database:
        for url in _list_database_servers(settings.database):
            _check_reachable(url, settings, "the SQL tool")


def _check_reachable(url: str, settings: Settings, user: str) -> None:
    if settings.offline:
        check_reachable(url, settings.allow_hosts, user)


def _list_database_servers(location: str) -> list[str]:
    """The servers that a database's URL names, each as //host:port. A socket's path is none."""
    with suppress(sa.exc.ArgumentError, ValueError):  # A path, or a mistake that opening explains.
        url = sa.make_url(location)
        if url.get_backend_name() in ("sqlite", "duckdb"):
            return []
        host = f"[{url.host}]" if url.host and ":" in url.host else url.host
        options = url.normalized_query
        hosts = [*filter(None, [host]), *options.get("host", ()), *options.get("hostaddr", ())]
        if not hosts and url.get_backend_name().startswith("postgres"):
            hosts = os.environ.get("PGHOST", "").split(",")
        remote = (each for each in hosts if each and not each.startswith("/"))
        return [f"//{each}:{url.port}" if url.port else f"//{each}" for each in remote]
    return []


def _to_hashable(value: Any) -> Hashable:
    """A cache key: plain values are compared by equality, and a user's objects by identity."""
    if isinstance(value, dict):
        return frozenset(map(_to_hashable, value.items()))
    if isinstance(value, tuple | list):
        return tuple(map(_to_hashable, value))
    plain = isinstance(value, str | int | float | Path | SecretStr | None)
    return value if plain else ("object", id(value))
