"""Opening a stored table for a request, without reading all its answers each time."""

from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

from research_assistant.app.web import site
from research_assistant.display.translation import translate
from research_assistant.errors import SettingsError
from research_assistant.stored import load, read_version
from research_assistant.studies.extraction.table import Extraction


@dataclass(frozen=True)
class _Version:
    name: str
    home: Path
    version: object = field(hash=False)


def load_table(name: str) -> Extraction:
    """The table as it is now. It is the caller's own copy, with the latest corrections."""
    home = site.settings.home
    if not isinstance(table := _load(_Version(name, home, read_version(name, home))), Extraction):
        raise SettingsError(translate("“{name}” is not a table.", name=name))
    return replace(table)


@lru_cache(maxsize=4)
def _load(wanted: _Version) -> object:
    return load(wanted.name, wanted.home)
