"""Detecting the format of Office, OpenDocument and EPUB containers, and limiting their size."""

import zipfile
from io import BytesIO

from research_assistant.errors import DocumentError

MAX_UNPACKED_BYTES = 1_000_000_000
MAX_XML_BYTES = 300_000_000

ZIP_SIGNATURE = b"PK\x03\x04"
OLD_SIGNATURE = b"\xd0\xcf\x11\xe0"
ENCRYPTED = "it is encrypted with a password; save a copy without one"

_PARTS = {"word/": ".docx", "xl/": ".xlsx", "ppt/": ".pptx"}
_MEDIA_TYPES = {
    b"application/vnd.oasis.opendocument.text": ".odt",
    b"application/vnd.oasis.opendocument.spreadsheet": ".ods",
    b"application/epub+zip": ".epub",
}
_MARKUP = (".xml", ".rels", ".xhtml", ".html", ".htm", ".opf", ".css")
_OLD_STREAMS = {"WordDocument": ("Word", ".docx"), "PowerPoint Document": ("PowerPoint", ".pptx")}


def detect_old_format(data: bytes, suffix: str) -> str:
    """The suffix for an Office 97-2003 container. Only a workbook can be read."""

    def has_stream(stream: str) -> bool:
        return f"{stream}\0".encode("utf-16-le") in data

    if has_stream("EncryptedPackage"):
        raise DocumentError(ENCRYPTED)
    for stream, (program, newer) in _OLD_STREAMS.items():
        if suffix != ".xls" and has_stream(stream):
            raise DocumentError(f"it is in {program}'s old format; save it as {newer}")
    return ".xls"


def detect_zip_format(data: bytes) -> str:
    """The suffix of a zip container's format. Raises `DocumentError` if it is unsafe to unpack."""
    with zipfile.ZipFile(BytesIO(data)) as archive:
        members = archive.infolist()
        found = [s for p, s in _PARTS.items() if any(m.filename.startswith(p) for m in members)]
        found = _read_declared_format(archive) or found
        if not found:
            raise DocumentError(
                "it is a zip archive, not a document that can be read; unpack or convert it"
            )
        if any(each.flag_bits & 1 for each in members):
            raise DocumentError(ENCRYPTED)
        xml = sum(each.file_size for each in members if each.filename.endswith(_MARKUP))
        total = sum(each.file_size for each in members)
        for size, limit in ((xml, MAX_XML_BYTES), (total, MAX_UNPACKED_BYTES)):
            if size > limit:
                raise DocumentError(
                    f"it unpacks to more than the limit of {limit // 1_000_000} MB; split it"
                )
        # An archive can lie about its sizes. `testzip` reads no more than they say, and checks.
        if archive.testzip() is not None:
            raise zipfile.BadZipFile("a part fails its checksum")
    return found[0]


def _read_declared_format(archive: zipfile.ZipFile) -> list[str]:
    names = archive.namelist()
    if "mimetype" in names and not archive.getinfo("mimetype").flag_bits & 1:
        with archive.open("mimetype") as file:
            declared = file.read(100).strip()
        return [suffix for kind, suffix in _MEDIA_TYPES.items() if declared.startswith(kind)]
    return [".epub"] if "META-INF/container.xml" in names else []
