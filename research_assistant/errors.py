"""The exceptions that this package raises, one class for each cause."""

import importlib
from types import ModuleType


class ResearchAssistantError(Exception):
    """The base of all errors that a caller can put right. The message names the cause and fix."""


class SettingsError(ResearchAssistantError):
    """An argument or environment variable that cannot be used."""


class MissingExtraError(ResearchAssistantError):
    """A feature whose optional dependencies are not installed."""


class ModelError(ResearchAssistantError):
    """A model that no retry will make usable: a wrong key, an unknown name, a spent quota."""


class StyleError(ModelError):
    """A style that the model or its server does not have."""


class ReplayError(ResearchAssistantError):
    """A request that the recording does not hold."""


class StoreError(ResearchAssistantError):
    """Stored work that is missing, or that this release cannot open."""


class DocumentError(ResearchAssistantError):
    """A file that cannot be read as text or as a table."""


class ToolError(ResearchAssistantError):
    """A tool call that failed. The model is shown the message, so it says what to try instead."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which command installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"This needs `{module}`, which comes with the `{extra}` extra. "
            f'In the project\'s folder, run: pip install ".[{extra}]"'
        ) from error
