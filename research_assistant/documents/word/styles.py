"""The formatting of a Word run, as its own settings and its styles decide it."""

from typing import Any

from research_assistant.documents.notation.elements import attribute, child, is_on, name_of
from research_assistant.documents.notation.marks import Shift, Style

Settings = dict[str, Any]

_SWITCHES = ("strike", "dstrike", "vanish")
_SHIFTS: dict[str, Shift] = {"superscript": "^", "subscript": "_"}
# In half points. Converters from PDF nudge ordinary text by less.
_LEAST_SHIFT = 4


class Styles:
    """A document's named styles, each with what it inherits."""

    def __init__(self, root: Any) -> None:
        styles = [] if root is None else root.findall("{*}style")
        self._styles = {attribute(each, "styleId"): each for each in styles}
        self._defaults = _settings(child(root, "docDefaults", "rPrDefault", "rPr"))
        self._resolved: dict[str, Settings] = {}
        self._normal = next(
            (
                name
                for name, each in self._styles.items()
                if attribute(each, "type") == "paragraph"
                and attribute(each, "default") in ("1", "true")
            ),
            "",
        )

    def of(self, run: Any, paragraph_style: str) -> tuple[Style, Settings]:
        """The run's style without its font, and all its settings, which name the fonts."""
        own = child(run, "rPr")
        outer = self._named(paragraph_style or self._normal)
        inner = self._named(attribute(child(own, "rStyle"), "val"))
        # A switch that both styles turn on is off, as italics within italics are.
        toggled = {name: False for name in _SWITCHES if outer.get(name) and inner.get(name)}
        found: Settings = self._defaults | outer | inner | toggled | _settings(own)
        shift: Any = _SHIFTS.get(found.get("vertAlign", "")) or found.get("position", "")
        struck = bool(found.get("strike") or found.get("dstrike"))
        return Style(shift, struck, bool(found.get("vanish"))), found

    def _named(self, name: str) -> Settings:
        if name not in self._resolved:
            self._resolved[name] = {}  # Styles may be based on each other in a circle.
            if (style := self._styles.get(name)) is not None:
                inherited = self._named(attribute(child(style, "basedOn"), "val"))
                self._resolved[name] = inherited | _settings(child(style, "rPr"))
        return self._resolved[name]


def _settings(properties: Any) -> Settings:
    found: Settings = {}
    for setting in () if properties is None else properties:
        name = name_of(setting)
        if name in _SWITCHES:
            found[name] = is_on(setting)
        elif name == "vertAlign":
            found[name] = attribute(setting, "val")
        elif name == "position":
            found[name] = _position(attribute(setting, "val", "0"))
        elif name == "rFonts":
            for script in ("ascii", "hAnsi"):
                if font := attribute(setting, f"{script}Theme") or attribute(setting, script):
                    found[script] = font
    return found


def _position(value: str) -> Shift:
    height = float(value.rstrip("ptcmin")) * (2 if value.endswith("pt") else 1)
    return "" if abs(height) < _LEAST_SHIFT else "^" if height > 0 else "_"
