"""What many conversations can share: the model, the workspace, the database and the index."""

import threading
from pathlib import Path

from research_assistant.agents.styles import check_style
from research_assistant.errors import SettingsError
from research_assistant.events import Listener
from research_assistant.models.choose import choose_model, local_spec
from research_assistant.models.model import Model
from research_assistant.settings import Settings, read_environment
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
    default = ["library"] if settings.workspace else []
    backends = default if settings.search is None else settings.search
    return Searcher(backends, open_workspace(settings), open_home(settings), listener)


def open_home(settings: Settings) -> Path:
    try:
        return prepare_home(settings.home)
    except OSError as error:
        raise SettingsError(
            f"Cannot write to `{settings.home}`: {error.strerror}. Choose another `home`."
        ) from None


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
        if self.database:
            self.database.close()

    def _choose_model(self) -> Model:
        return choose_model(self.settings, self.environment, self.listener)
