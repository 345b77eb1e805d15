"""The exceptions that this package raises. Each message says how to fix the cause.

A question that runs out of time or steps, or whose server keeps failing, raises nothing: see its
`status`.
"""

import importlib
from types import ModuleType


class ResearchAssistantError(Exception):
    """The base of all these errors. It is raised itself for an unusable question file."""


class SettingsError(ResearchAssistantError):
    """An argument or environment variable that cannot be used."""


class MissingExtraError(ResearchAssistantError):
    """A feature whose extra is not installed."""


class ModelError(ResearchAssistantError):
    """A failure that no retry will cure: a wrong key, an unknown model or a spent quota."""


class StyleError(ModelError):
    """A style that the model or its server does not support."""


class ReplayError(ResearchAssistantError):
    """A request that the recording does not hold."""


class StoreError(ResearchAssistantError):
    """Stored work that is missing, or that this release cannot open."""


class DocumentError(ResearchAssistantError):
    """A file that cannot be read as text or as a table."""


class ToolError(ResearchAssistantError):
    """A failed tool call. During a question, the model gets its message instead."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which command installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"This needs `{module}`, which comes with the `{extra}` extra. "
            f'In the project\'s folder, run: pip install ".[{extra}]"'
        ) from error
