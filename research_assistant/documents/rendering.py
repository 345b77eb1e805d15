"""An image file, or a page of a PDF, as a picture of bounded size that any viewer can show."""

import base64
import io
import warnings
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import TYPE_CHECKING

from research_assistant.errors import DocumentError

if TYPE_CHECKING:
    from PIL.Image import Image

_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".tif", ".tiff", ".webp", ".bmp")
# Of Pillow's other formats, EPS would run Ghostscript on the file.
_FORMATS = ("PNG", "JPEG", "GIF", "TIFF", "WEBP", "BMP")
_LARGEST_PNG = 500_000


@dataclass(frozen=True)
class Rendering:
    """A picture as a PNG or JPEG, with none of its file's metadata."""

    uri: str = field(repr=False)
    """Its bytes, as a data URI."""
    pixels: int
    pages: int
    """How many pages or frames its file has."""


def is_image(name: str) -> bool:
    """Whether a file name has the suffix of an image."""
    return PurePath(name).suffix.lower() in _SUFFIXES


def is_pdf(data: bytes, name: str) -> bool:
    return data.startswith(b"%PDF-") or (name.lower().endswith(".pdf") and b"%PDF-" in data[:1024])


def render_picture(data: bytes, name: str, page: int, longest_side: int) -> Rendering:
    """Render a page of a PDF, or a frame of an image. The first is 1."""
    draw = _draw_page if is_pdf(data, name) else _draw_frame
    try:
        image, pages = draw(data, page, longest_side)
    except DocumentError as error:
        raise DocumentError(f"Cannot show `{name}`: {error}.") from error
    kind = "png"
    image.info.clear()
    image.save(saved := io.BytesIO(), kind)
    if saved.tell() > _LARGEST_PNG:
        kind = "jpeg"
        image.save(saved := io.BytesIO(), kind, quality=85)
    uri = f"data:image/{kind};base64,{base64.b64encode(saved.getvalue()).decode()}"
    return Rendering(uri, image.width * image.height, pages)


def _check_page(page: int, pages: int) -> None:
    if page > pages:
        raise DocumentError(f"page={page} is past the end, as the last is {pages}")


def _draw_page(data: bytes, page: int, longest_side: int) -> tuple["Image", int]:
    from PIL import Image

    from research_assistant.documents.pdf import pdfium

    with pdfium.open_file(data) as file:
        _check_page(page, file.page_count)
        try:
            with pdfium.open_page(file, page - 1) as opened:
                pixels = pdfium.render(file, opened, longest_side, colour=True)
        except pdfium.DamagedPageError:
            raise DocumentError(f"page {page} is damaged") from None
        return Image.fromarray(pixels), file.page_count


def _draw_frame(data: bytes, page: int, longest_side: int) -> tuple["Image", int]:
    from PIL import Image, ImageOps, UnidentifiedImageError

    try:
        with warnings.catch_warnings(action="ignore"):  # Of large sizes and odd metadata.
            file = Image.open(io.BytesIO(data), formats=_FORMATS)
            _check_page(page, pages := getattr(file, "n_frames", 1))
            file.seek(page - 1)
            image = _stretch_levels(ImageOps.exif_transpose(file)).convert("RGBA")
    except UnidentifiedImageError:
        raise DocumentError(
            f"it is neither a PDF nor one of {', '.join(_FORMATS)}; save it as a PNG with Python"
        ) from None
    except Image.DecompressionBombError:
        raise DocumentError("it has too many pixels; save a smaller copy") from None
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise DocumentError(f"it is damaged ({error}); get another copy") from None
    image.thumbnail((longest_side, longest_side), Image.Resampling.LANCZOS)
    # Servers drop transparency, which leaves black text on black.
    paper = Image.new("RGBA", image.size, "white")
    return Image.alpha_composite(paper, image).convert("RGB"), pages


def _stretch_levels(image: "Image") -> "Image":
    """Fit an instrument's 16-bit or decimal values into 8 bits. Pillow would clip them."""
    import numpy as np
    from PIL import Image

    if image.mode[0] not in "IF":
        return image
    values = np.ma.masked_invalid(np.asarray(image, np.float32))
    levels = (values - values.min()) * 255 / (values.max() - values.min())
    return Image.fromarray(levels.filled(0).round().astype(np.uint8))
