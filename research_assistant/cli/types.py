"""Types, columns and arms as the command line gives them: by a name, or in a small file."""

import json
import re
import tomllib
from pathlib import Path
from typing import Any, Literal

from research_assistant.errors import SettingsError

_NAMES: dict[str, Any] = {
    **dict.fromkeys(("str", "string", "text"), str),
    **dict.fromkeys(("int", "integer"), int),
    **dict.fromkeys(("float", "number"), float),
    **dict.fromkeys(("bool", "boolean"), bool),
    "list": list[str],
}
_COLUMN = re.compile(r"([^:=]+?)\s*(?::\s*([^=]+?)\s*)?=(.*)", re.DOTALL)
TYPE_HELP = "int, float, bool, str, list[str], choices such as yes|no"


def parse_type(name: str) -> Any:
    if inner := re.fullmatch(r"list\[(.+)\]", name):
        return list[parse_type(inner[1])]  # type: ignore[misc]
    first, *others = choices = [choice.strip() for choice in name.split("|")]
    if others == ["None"] and (first in _NAMES or first.startswith("list[")):
        return parse_type(first) | None
    if others:
        return Literal[tuple(choices)]
    if name not in _NAMES:
        raise SettingsError(f"There is no type `{name}`. Use one of: {TYPE_HELP}.")
    return _NAMES[name]


def read_type(text: str | None) -> Any:
    """The type that `--type` gives: by its name, or as a JSON Schema file."""
    if text and text.lower().endswith(".json"):
        return read_mapping(Path(text))
    return None if text is None else parse_type(text)


def read_columns(flags: list[str], file: Path | None) -> dict[str, Any]:
    """The columns of a file, then those of flags such as "n:int=Participants enrolled"."""
    columns = {}
    for name, meaning in (read_mapping(file) if file else {}).items():
        if isinstance(meaning, dict):
            meaning = [meaning.get("type", "str"), meaning.get("description", name)]
        typed = isinstance(meaning, list) and len(meaning) == 2
        columns[name] = (parse_type(str(meaning[0])), meaning[1]) if typed else meaning
    for flag in flags:
        if not (parts := _COLUMN.fullmatch(flag)):
            raise SettingsError(f"Write the column `{flag}` as NAME=MEANING or NAME:TYPE=MEANING.")
        columns[parts[1]] = parse_type(parts[2] or "str"), parts[3]
    return columns


def read_mapping(path: Path) -> dict[str, Any]:
    """What a JSON or TOML file holds."""
    from research_assistant.documents import read_text

    text = read_text(path)
    try:
        found = tomllib.loads(text) if path.suffix.lower() == ".toml" else json.loads(text)
    except ValueError as error:
        raise SettingsError(f"`{path}` is not valid JSON or TOML: {error}.") from None
    if not isinstance(found, dict):
        raise SettingsError(f"`{path}` must hold an object, with a key for each name.")
    return found
