"""A literature review: records from database exports, their duplicates, screening and pooling."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from research_assistant.review.pooling.pool import pool as pool

__all__ = ["pool"]


def __getattr__(name: str) -> Any:
    # Imported on first use, as pandas and LangChain take seconds to load.
    if name != "pool":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(f"{__name__}.pooling.pool").pool
