"""A research assistant on classic LangChain that works with no key and shows its evidence."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from research_assistant.agents.reading.results import Call as Call
    from research_assistant.agents.reading.results import Reading as Reading
    from research_assistant.agents.reading.toolbox import Toolbox as Toolbox
    from research_assistant.agents.style import Expect as Expect
    from research_assistant.agents.style import Round as Round
    from research_assistant.agents.style import Style as Style
    from research_assistant.agents.styles.registry import register_style as register_style
    from research_assistant.assistant import ResearchAssistant as ResearchAssistant
    from research_assistant.errors import ResearchAssistantError as ResearchAssistantError
    from research_assistant.events import Event as Event
    from research_assistant.events import Notice as Notice
    from research_assistant.events import Progress as Progress
    from research_assistant.models.model import Model as Model
    from research_assistant.results import Answer as Answer
    from research_assistant.results import Check as Check
    from research_assistant.results import Source as Source
    from research_assistant.results import Step as Step
    from research_assistant.results import Usage as Usage
    from research_assistant.review.records import Records as Records
    from research_assistant.review.screening.screening import Screening as Screening
    from research_assistant.stored import list_studies as list_studies
    from research_assistant.stored import load as load
    from research_assistant.studies.batch import Batch as Batch
    from research_assistant.studies.comparison.comparison import Comparison as Comparison
    from research_assistant.studies.extraction.table import Extraction as Extraction
    from research_assistant.studies.scoring.default import is_right as is_right

# Each name is imported on first use, because LangChain takes seconds to load.
_MODULES = {
    "ResearchAssistant": "assistant",
    **dict.fromkeys(("Answer", "Step", "Source", "Check", "Usage"), "results"),
    **dict.fromkeys(("Event", "Progress", "Notice"), "events"),
    "Records": "review.records",
    **dict.fromkeys(("load", "list_studies"), "stored"),
    "Screening": "review.screening.screening",
    "Batch": "studies.batch",
    "Comparison": "studies.comparison.comparison",
    "Extraction": "studies.extraction.table",
    **dict.fromkeys(("Style", "Round", "Expect"), "agents.style"),
    **dict.fromkeys(("Reading", "Call"), "agents.reading.results"),
    "Toolbox": "agents.reading.toolbox",
    "Model": "models.model",
    "register_style": "agents.styles.registry",
    "is_right": "studies.scoring.default",
    "ResearchAssistantError": "errors",
}
__all__ = list(_MODULES)


def load_ipython_extension(shell: Any) -> None:
    """What `%load_ext research_assistant` calls."""
    importlib.import_module(f"{__name__}.display.magic").register(shell)


def __getattr__(name: str) -> Any:
    if name == "review":
        return importlib.import_module(f"{__name__}.review")
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
