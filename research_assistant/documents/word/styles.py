"""The formatting of a Word run, as its own settings and its styles decide it."""

from typing import Any

from research_assistant.documents.notation.elements import attribute, child, is_on, name_of
from research_assistant.documents.notation.marks import SHIFTS, Shift, Style

Settings = dict[str, Any]

_ON = ("1", "true")
_SWITCHES = ("strike", "dstrike", "vanish")
# In half points. PDF converters shift ordinary text by less than this.
_LEAST_SHIFT = 4


class Styles:
    """A document's named styles, each with what it inherits."""

    def __init__(self, root: Any) -> None:
        styles = [] if root is None else root.findall("{*}style")
        self._styles = {attribute(each, "styleId"): each for each in styles}
        self._defaults = _read_settings(child(root, "docDefaults", "rPrDefault", "rPr"))
        self._resolved: dict[str, Settings] = {}
        defaults = (
            name
            for name, each in self._styles.items()
            if attribute(each, "type") == "paragraph" and attribute(each, "default") in _ON
        )
        self._normal = next(defaults, "")

    def resolve(self, run: Any, paragraph_style: str) -> tuple[Style, Settings]:
        """The run's style without its font, and all its settings, which name the fonts."""
        own = child(run, "rPr")
        outer = self._resolve_named(paragraph_style or self._normal)
        inner = self._resolve_named(attribute(child(own, "rStyle"), "val"))
        # A switch that both styles turn on is off, as italics within italics are.
        toggled = {name: False for name in _SWITCHES if outer.get(name) and inner.get(name)}
        found: Settings = self._defaults | outer | inner | toggled | _read_settings(own)
        shift: Any = SHIFTS.get(found.get("vertAlign", "")) or found.get("position", "")
        struck = bool(found.get("strike") or found.get("dstrike"))
        return Style(shift, struck, bool(found.get("vanish"))), found

    def list_inherited(self, name: str) -> list[Any]:
        """A style, and then those that it is based on, which may form a circle."""
        chain: list[Any] = []
        while (style := self._styles.get(name)) is not None and style not in chain:
            chain.append(style)
            name = attribute(child(style, "basedOn"), "val")
        return chain

    def _resolve_named(self, name: str) -> Settings:
        if name not in self._resolved:
            self._resolved[name] = {}
            for style in reversed(self.list_inherited(name)):
                self._resolved[name] |= _read_settings(child(style, "rPr"))
        return self._resolved[name]


def _read_settings(properties: Any) -> Settings:
    found: Settings = {}
    for setting in () if properties is None else properties:
        name = name_of(setting)
        if name in _SWITCHES:
            found[name] = is_on(setting)
        elif name == "vertAlign":
            found[name] = attribute(setting, "val")
        elif name == "position":
            found[name] = _parse_position(attribute(setting, "val", "0"))
        elif name == "rFonts":
            for script in ("ascii", "hAnsi"):
                if font := attribute(setting, f"{script}Theme") or attribute(setting, script):
                    found[script] = font
    return found


def _parse_position(value: str) -> Shift:
    height = float(value.rstrip("ptcmin")) * (2 if value.endswith("pt") else 1)
    return "" if abs(height) < _LEAST_SHIFT else "^" if height > 0 else "_"
