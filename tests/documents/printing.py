"""PDFs with each piece of text at a chosen place and size."""

from io import BytesIO
from pathlib import Path

from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from research_assistant.documents import read_bytes

FILES = Path(__file__).with_name("files")
FONTS = ("Helvetica", "Courier", "AdvP7DA6")


def at(x, y, text, size=10):
    return f"BT /Helvetica {size} Tf {x} {y} Td {shown(text)} ET "


def shown(text):
    return f"<{text.encode('cp1252').hex()}> Tj"


def line(*parts, y=700):
    """A line whose parts are text, or (text, rise, size) with an optional font."""
    steps = []
    for part in parts:
        text, rise, size, *font = (part, 0, 10) if isinstance(part, str) else part
        steps.append(f"/{font[0] if font else 'Helvetica'} {size} Tf {rise} Ts {shown(text)}")
    return f"q BT 50 {y} Td {' '.join(steps)} ET Q "


def paragraph(*lines, y=700, x=50):
    return "".join(at(x, y - 12 * n, text) for n, text in enumerate(lines))


def table(*rows, xs=(50, 150, 250, 350), y=600):
    cells = ((x, y - 14 * n, c) for n, row in enumerate(rows) for x, c in zip(xs, row, strict=True))
    return "".join(at(*cell) for cell in cells if cell[2])


def writer(*pages, **info):
    result = PdfWriter()
    fonts = {
        name: dictionary(
            Subtype=NameObject("/Type1"),
            BaseFont=NameObject(f"/{name}"),
            Encoding=NameObject("/WinAnsiEncoding"),
        )
        for name in FONTS
    }
    for content in pages:
        page = result.add_blank_page(600, 800)
        page[NameObject("/Resources")] = dictionary(Font=dictionary(**fonts))
        stream = DecodedStreamObject()
        stream.set_data(content.encode())
        page.replace_contents(stream)
    result.add_metadata({f"/{key}": value for key, value in info.items()})
    return result


def dictionary(**entries):
    return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})


def read(pdf):
    buffer = BytesIO()
    pdf.write(buffer)
    return read_bytes(buffer.getvalue(), "a.pdf")


def text_of(*pages):
    return "\n".join(page.text for page in read(writer(*pages)).pages)
