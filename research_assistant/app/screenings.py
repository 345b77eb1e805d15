"""The screenings that are open in the server, since reading and ranking records takes seconds."""

import threading
from functools import lru_cache

from research_assistant import waiting
from research_assistant.deadline import POLL_SECONDS, Deadline
from research_assistant.display.translation import translate
from research_assistant.errors import SettingsError
from research_assistant.review.screening.adding import KIND
from research_assistant.review.screening.screening import Screening
from research_assistant.store.database import Store
from research_assistant.store.studies import list_names
from research_assistant.stored import load

_KEPT_OPEN = 6
_WARMED_AT_START = 3


class Screenings:
    """Threads can share a `Screening`, and it catches up with the store before each call."""

    def __init__(self, store: Store) -> None:
        self._store, self._opening, self._asking = store, threading.Lock(), threading.Lock()
        self._load_once = lru_cache(_KEPT_OPEN)(self._load)

    def open(self, name: str) -> Screening:
        with self._opening:
            return self._load_once(name)

    def warm(self, *names: str) -> None:
        """Prepare their first records in the background; with no names, the newest screenings'."""

        def prepare() -> None:
            for name in names or list_names(self._store, KIND)[:_WARMED_AT_START]:
                for id_ in (screening := self.open(name)).next()["id"]:
                    screening.get(id_)
                screening.can_stop()

        waiting.start(prepare, Deadline())

    def suggest(self, screening: Screening, id_: str) -> None:
        """Ask about a record once the others are done, as suggestions lock their study."""
        while not self._asking.acquire(timeout=POLL_SECONDS):
            if Deadline.current().expired:
                raise waiting.Expired
        try:
            screening.suggest(id=id_)
        finally:
            self._asking.release()

    def _load(self, name: str) -> Screening:
        if not isinstance(study := load(name, self._store.home), Screening):
            raise SettingsError(translate("“{name}” is not a screening.", name=name))
        return study
