"""Optical character recognition (OCR): reading the text in a picture, with the `ocr` extra."""

import threading
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, TypeAlias

from research_assistant.errors import MissingExtraError, import_extra

if TYPE_CHECKING:
    from numpy.typing import NDArray

Picture: TypeAlias = "NDArray[Any]"

ILLEGIBLE = "[illegible]"
PIXELS = 2000
"""The longest side of a picture that is read."""
EXTRA = 'the `ocr` extra (in the project\'s folder, run: pip install ".[ocr]")'

_LEGIBLE = 0.6
_UPRIGHT = 0.9
"""The mean confidence below which a page may be upside down."""
_OPTIONS = {
    # The orientation classifier can flip a line of digits such as 0, 6, 8 and 9 by mistake.
    "Global.use_cls": False,
    # By default a doubtful line is dropped without a trace.
    "Global.text_score": 0.0,
    "Global.log_level": "critical",
}
# The engine is not thread-safe, and one page already uses every core.
_LOCK = threading.Lock()


@dataclass(frozen=True)
class Box:
    """A stretch of recognised text, placed in pixels from the top left of the upright page."""

    text: str
    left: float
    right: float
    top: float
    bottom: float
    confidence: float


def has_ocr() -> bool:
    """Whether the `ocr` extra is installed."""
    return all(find_spec(name) for name in ("rapidocr", "onnxruntime"))


def explain_failure(error: MissingExtraError) -> str:
    """What to say where the extra is installed, but fails to import."""
    return f"OCR cannot start ({error.__cause__}); reinstall {EXTRA}"


def recognise(picture: Picture) -> list[Box]:
    """The text in a picture of a page, whichever way up the page was scanned."""
    import numpy as np

    boxes = _read(picture)
    tall = [box for box in boxes if box.bottom - box.top > 1.5 * (box.right - box.left)]
    if 2 * sum(len(box.text) for box in tall) > sum(len(box.text) for box in boxes):
        picture = np.rot90(picture)
        boxes = _read(picture)
    if boxes and _average_confidence(boxes) < _UPRIGHT:
        boxes = max(boxes, _read(np.rot90(picture, 2)), key=_average_confidence)
    return boxes


def _average_confidence(boxes: list[Box]) -> float:
    widths = [box.right - box.left for box in boxes]
    total = sum(box.confidence * width for box, width in zip(boxes, widths, strict=True))
    return total / (sum(widths) or 1)


def _read(picture: Picture) -> list[Box]:
    with _LOCK:
        result = _load_engine()(picture.copy())
    if not getattr(result, "txts", None):
        return []
    boxes = []
    for corners, text, score in zip(result.boxes, result.txts, result.scores, strict=True):
        top, bottom = corners[:2, 1].mean(), corners[2:, 1].mean()
        left, right = corners[:, 0].min(), corners[:, 0].max()
        text = text.strip() if score >= _LEGIBLE else ILLEGIBLE
        boxes.append(Box(text, float(left), float(right), float(top), float(bottom), score))
    return boxes


@cache
def _load_engine() -> Any:
    return import_extra("rapidocr", "ocr").RapidOCR(params=_OPTIONS)
