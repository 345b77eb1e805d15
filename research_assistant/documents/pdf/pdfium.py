"""PDFium's files and pages, opened and closed under one lock.

PDFium is not thread-safe, even across files. pypdfium2's own classes close themselves on whichever
thread collects them, so this package uses its raw functions only, and holds `LOCK` for each call.
"""

import atexit
import ctypes
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import pypdfium2.raw as raw

from research_assistant.documents.ocr import Picture
from research_assistant.documents.office import ENCRYPTED
from research_assistant.errors import DocumentError

DAMAGED = "it is damaged; get another copy"
LOCK = threading.RLock()
MAX_FORM_DEPTH = 3

# pypdfium2 unloads the library at exit, when a daemon thread may still be inside it.
atexit.register(LOCK.acquire, timeout=10)


class DamagedPageError(Exception):
    """A page that PDFium cannot load, in a file whose other pages may be sound."""


@dataclass(frozen=True)
class OpenFile:
    """A PDF that PDFium has open."""

    handle: Any
    form: Any
    page_count: int
    has_xfa: bool
    """Whether it is a dynamic form, whose content is XML that only Adobe's reader lays out."""
    info: dict[str, str]


@contextmanager
def open_file(data: bytes) -> Iterator[OpenFile]:
    with ExitStack() as stack:
        with LOCK:
            handle = raw.FPDF_LoadMemDocument64(data, len(data), None)
            if not handle:
                locked = raw.FPDF_GetLastError() in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
                raise DocumentError(ENCRYPTED if locked else DAMAGED)
            stack.callback(_call_locked, raw.FPDF_CloseDocument, handle)
            # PDFium keeps a pointer to this until the form is closed.
            callbacks = raw.FPDF_FORMFILLINFO(version=2)
            form = raw.FPDFDOC_InitFormFillEnvironment(handle, callbacks)
            stack.callback(_call_locked, raw.FPDFDOC_ExitFormFillEnvironment, form)
            info = {
                key: read_string(raw.FPDF_GetMetaText, handle, key.encode())
                for key in ("Title", "Author", "Subject", "doi")
            }
            has_xfa = raw.FPDF_GetFormType(handle) == raw.FORMTYPE_XFA_FULL
            file = OpenFile(handle, form, raw.FPDF_GetPageCount(handle), has_xfa, info)
        yield file


@contextmanager
def open_page(file: OpenFile, index: int) -> Iterator[Any]:
    """A page, with the lock held until it is closed."""
    with LOCK:
        page = raw.FPDF_LoadPage(file.handle, index)
        if not page:
            raise DamagedPageError
        try:
            raw.FORM_OnAfterLoadPage(page, file.form)
            yield page
        finally:
            raw.FORM_OnBeforeClosePage(page, file.form)
            raw.FPDF_ClosePage(page)


def read_string(function: Callable[..., int], *arguments: Any) -> str:
    """The result of a function that fills a buffer with UTF-16."""
    size = function(*arguments, None, 0)
    buffer = (ctypes.c_ushort * (size // 2))()
    function(*arguments, buffer, size)
    return bytes(buffer).decode("utf-16-le", "replace").rstrip("\0")


def keep_gil(function: Any) -> Callable[..., Any]:
    """Wrap a PDFium function so that it keeps the GIL, and has plain addresses as pointers.

    ctypes releases the GIL for each call, and waits 5 ms to regain it if another thread is busy.
    """

    def simplify(kind: Any) -> Any:
        return ctypes.c_void_p if hasattr(kind, "contents") else kind

    prototype = ctypes.PYFUNCTYPE(simplify(function.restype), *map(simplify, function.argtypes))
    return prototype(get_address(function))


def get_address(pointer: Any) -> int:
    return ctypes.cast(pointer, ctypes.c_void_p).value or 0


def measure_height_range(page: Any) -> tuple[float, float]:
    """The heights of the page's bottom and top edges, before it is turned."""
    box = raw.FS_RECTF()
    raw.FPDF_GetPageBoundingBox(page, box)
    return box.bottom, box.top


def measure_image_share(page: Any) -> float:
    """How much of the page is covered by images."""
    area = 0.0
    left, bottom, right, top = (ctypes.c_float() for _ in range(4))
    for index in range(raw.FPDFPage_CountObjects(page)):
        item = raw.FPDFPage_GetObject(page, index)
        if _has_image(item) and raw.FPDFPageObj_GetBounds(item, left, bottom, right, top):
            area += (right.value - left.value) * (top.value - bottom.value)
    return area / max(raw.FPDF_GetPageWidthF(page) * raw.FPDF_GetPageHeightF(page), 1)


def render(file: OpenFile, page: Any, longest_side: int, colour: bool = False) -> Picture:
    """A picture of the page as it is shown, in shades of grey or else in RGB."""
    import numpy as np

    size = raw.FPDF_GetPageWidthF(page), raw.FPDF_GetPageHeightF(page)
    width, height = (max(round(side * longest_side / max(*size, 1)), 1) for side in size)
    pixels = np.full((height, width, 4), 255, np.uint8)
    bitmap = raw.FPDFBitmap_CreateEx(
        width, height, raw.FPDFBitmap_BGRx, pixels.ctypes.data, 4 * width
    )
    try:
        raw.FPDF_RenderPageBitmap(bitmap, page, 0, 0, width, height, 0, raw.FPDF_ANNOT)
        raw.FPDF_FFLDraw(file.form, bitmap, page, 0, 0, width, height, 0, raw.FPDF_ANNOT)
    finally:
        raw.FPDFBitmap_Destroy(bitmap)
    if colour:
        return pixels[..., 2::-1].copy()
    return (pixels[..., :3].sum(axis=2, dtype=np.uint16) // 3).astype(np.uint8)


def _has_image(item: Any, depth: int = 0) -> bool:
    kind = raw.FPDFPageObj_GetType(item)
    if kind != raw.FPDF_PAGEOBJ_FORM or depth > MAX_FORM_DEPTH:
        return bool(kind == raw.FPDF_PAGEOBJ_IMAGE)
    parts = range(raw.FPDFFormObj_CountObjects(item))
    return any(_has_image(raw.FPDFFormObj_GetObject(item, n), depth + 1) for n in parts)


def _call_locked(function: Callable[[Any], None], handle: Any) -> None:
    with LOCK:
        function(handle)
