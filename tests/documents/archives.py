"""Small zipped documents, written part by part."""

import zipfile
from io import BytesIO

from research_assistant.documents import read_bytes


def zipped(parts):
    data = BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return data.getvalue()


def edited(data, name, change):
    """The archive with one part's text changed."""
    with zipfile.ZipFile(BytesIO(data)) as archive:
        parts = {each: archive.read(each) for each in archive.namelist()}
    return zipped(parts | {name: change(parts[name].decode())})


def text_of(data, name):
    data = data.encode() if isinstance(data, str) else data
    return "".join(page.text for page in read_bytes(data, name).pages)
