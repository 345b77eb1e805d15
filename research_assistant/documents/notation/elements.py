"""Reading XML by local names, since one format may come in several namespaces."""

from typing import Any


def parse(data: bytes, encoding: str | None = None) -> Any:
    from lxml import etree

    parser = etree.XMLParser(
        encoding=encoding, resolve_entities=False, remove_comments=True, remove_pis=True
    )
    return etree.fromstring(data, parser)


def name_of(element: Any) -> str:
    """The tag without its namespace, or the prefix that an HTML parser leaves on it."""
    return str(element.tag).rpartition("}")[2].rpartition(":")[2]


def attribute(element: Any, name: str, default: str = "") -> str:
    """An attribute in any namespace, of an element that may be None."""
    for key, value in () if element is None else element.items():
        if key.rpartition("}")[2] == name:
            return value
    return default


def child(element: Any, *path: str) -> Any:
    """The first element at that path below an element; None if either is missing."""
    return None if element is None else element.find("/".join(f"{{*}}{name}" for name in path))


def is_on(setting: Any) -> bool:
    """Whether an Office switch such as `<w:strike/>` is present, and not turned off."""
    return setting is not None and attribute(setting, "val") not in ("0", "false", "off")


def get_text(element: Any) -> str:
    """All the text in an element that may be None, on one line."""
    return "" if element is None else " ".join("".join(element.itertext()).split())
