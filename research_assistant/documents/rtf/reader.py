"""The reader of RTF documents, which takes tracked changes as accepted."""

import re
from dataclasses import dataclass, replace
from typing import Any

from research_assistant.documents.document import Content, Document, Page
from research_assistant.documents.notation import marks
from research_assistant.documents.notation.marks import PLAIN, Run, Style
from research_assistant.documents.notation.omml import read_omml
from research_assistant.documents.notation.symbol_fonts import (
    decode_symbols,
    is_symbolic,
    read_symbol_field,
)
from research_assistant.documents.rtf.syntax import Group, Word, parse_rtf
from research_assistant.documents.rtf.tables import Rows

_SKIPPED = {"fonttbl", "colortbl", "stylesheet", "info", "pict", "nonshppict", "nonesttables"}
_SKIPPED |= {"shprslt", "sp", "xe", "tc", "listtable", "mmathPr", "mmathPict", "NeXTGraphic"}
_MARGINS = re.compile(r"(header|footer)[lrf]?")
_CHARACTERS = {
    "tab": "\t",
    "line": "\n",
    "~": "\xa0",
    "_": "-",
    "emdash": "—",
    "endash": "–",
    "lquote": "‘",
    "rquote": "’",
    "ldblquote": "“",
    "rdblquote": "”",
    "bullet": "•",
    "emspace": " ",
    "enspace": " ",
    "qmspace": " ",
    "nestcell": "; ",
    "nestrow": "\n",
}
_CODE_PAGES = {77: "mac_roman", 128: "cp932", 129: "cp949", 130: "johab", 134: "gbk", 136: "cp950"}
_CODE_PAGES |= {0: "cp1252", 161: "cp1253", 162: "cp1254", 163: "cp1258", 177: "cp1255"}
_CODE_PAGES |= {178: "cp1256", 186: "cp1257", 204: "cp1251", 222: "cp874", 238: "cp1250"}
_CHARACTER_SETS = {"mac": "mac_roman", "pc": "cp437", "pca": "cp850"}
_LEAST_SHIFT = 4  # In half points. Less than this is not a superscript or subscript.
_DEFAULT_STATE = 25  # A form field's result when it has not been changed.


def read_rtf(content: Content) -> Document:
    root = parse_rtf(content.data)
    reader = _Reader(root)
    body = reader.read_text(root, _State(font=reader.default_font))
    text = "\n\n".join([body, *dict.fromkeys(reader.notes)])
    # RTF writes a character beyond U+FFFF as a surrogate pair, which this joins.
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    text = re.sub(r"\n{3,}", "\n\n", text).strip()
    return Document("", (Page(None, text),), marks.HIDDEN_NOTE if reader.hid_text else "")


@dataclass(frozen=True)
class _State:
    """The settings in force, which a group's end restores."""

    font: int | None = None
    style: Style = PLAIN
    is_script: bool = False
    """Whether the shift is a superscript or subscript, which `\\up0` does not end."""
    deleted: bool = False
    in_table: bool = False
    fallback: int = 1
    """How many characters follow a Unicode one, for readers that do not know it."""


class _Flow:
    """One stream of text: the body, a note or a header."""

    def __init__(self) -> None:
        self.runs: list[Run] = []
        self.rows = Rows()
        self._done: list[str] = []

    def take(self) -> str:
        runs, self.runs = self.runs, []
        return marks.render_runs(runs)

    def end_paragraph(self) -> None:
        self._done += [self.rows.take(), self.take(), "\n\n"]

    def read_text(self) -> str:
        if self.rows.cells:
            self.rows.define(Word("row"))
        return "".join([*self._done, self.rows.take(), self.take()])


class _Reader:
    def __init__(self, root: Group) -> None:
        header = root.get_words()
        named = next((page for word, page in _CHARACTER_SETS.items() if word in header), "cp1252")
        self._encoding = _name_code_page(header.get("ansicpg")) or named
        self.default_font = header.get("deff")
        self._fonts = {
            number: font
            for table in root
            if isinstance(table, Group) and table.name == "fonttbl"
            for number, font in _read_fonts(table).items()
        }
        self.notes: list[str] = []
        self.hid_text = False

    def read_text(self, group: Group, state: _State) -> str:
        flow = _Flow()
        self._read(group, state, flow)
        return flow.read_text()

    def _read(self, group: Group, state: _State, flow: _Flow) -> None:
        skip = 0
        for item in group:
            if isinstance(item, Group):
                skip = 0
                self._read_group(item, state, flow)
            elif isinstance(item, bytearray):
                self._add(self._decode(item[skip:], state), state, flow)
                skip = max(skip - len(item), 0)
            elif item.name == "u" and item.number is not None:
                self._add(chr(item.number % 0x10000), state, flow)
                skip = state.fallback
            elif item.name in _CHARACTERS:
                self._add("" if skip else _CHARACTERS[item.name], state, flow)
                skip = max(skip - 1, 0)
            else:
                skip, state = 0, self._apply_word(item, state, flow)

    def _decode(self, data: bytearray, state: _State) -> str:
        name, encoding = self._fonts.get(state.font, ("", ""))
        encoding = "latin-1" if is_symbolic(name) else encoding or self._encoding
        return data.decode(encoding, "replace")

    def _add(self, text: str, state: _State, flow: _Flow, *, is_decoded: bool = False) -> None:
        if not state.deleted:
            self.hid_text |= state.style.hidden and bool(text.strip())
            font = "" if is_decoded else self._fonts.get(state.font, ("", ""))[0]
            flow.runs.append(Run(decode_symbols(text, font), state.style))

    def _apply_word(self, word: Word, state: _State, flow: _Flow) -> _State:
        on, style = word.number != 0, state.style
        match word.name:
            case "par" | "sect" | "page" if state.in_table:
                flow.runs.append(Run(" "))
            case "par" | "sect" | "page":
                flow.end_paragraph()
            case "cell":
                flow.rows.cells.append(flow.take())
            case "trowd" | "clmrg" | "clvmrg" | "cellx" | "row":
                flow.rows.define(word)
            case "pard" | "intbl":
                return replace(state, in_table=word.name == "intbl")
            case "plain":
                return _State(self.default_font, in_table=state.in_table, fallback=state.fallback)
            case "f":
                return replace(state, font=word.number)
            case "uc":
                return replace(state, fallback=word.number or 0)
            case "deleted" | "mvfmf":
                return replace(state, deleted=on)
            case "super" | "sub" if on:
                style = replace(style, shift="^" if word.name == "super" else "_")
                state = replace(state, is_script=True)
            case "super" | "sub" | "nosupersub":
                style, state = replace(style, shift=""), replace(state, is_script=False)
            case "up" | "dn" if word.number is None or word.number >= _LEAST_SHIFT:
                style = replace(style, shift="^" if word.name == "up" else "_")
            case "up" | "dn" if not on and not state.is_script:
                style = replace(style, shift="")
            case "strike" | "striked":
                style = replace(style, struck=on)
            case "v":
                style = replace(style, hidden=on)
        return state if style is state.style else replace(state, style=style)

    def _read_group(self, group: Group, state: _State, flow: _Flow) -> None:
        name, apart = group.name, _State(state.font, fallback=state.fallback)
        if name in ("footnote", "annotation"):
            if not state.deleted:
                label = f"[{name[0]}{len(self.notes) + 1}]"
                self.notes.append(f"{label} {self.read_text(group, apart).strip()}")
                flow.runs.append(Run(label))
        elif margin := _MARGINS.fullmatch(name):
            if text := self.read_text(group, apart).strip():
                self.notes.append(f"{margin[1].capitalize()}:\n{text}")
        elif (stand_in := self._render_special(group, apart)) is not None:
            if name != "field":  # Word lowers an equation only to align it, so it is no subscript.
                state = replace(state, style=replace(state.style, shift=""))
            self._add(stand_in, state, flow, is_decoded=True)
        elif name == "upr":
            self._read(next(group.groups("ud"), group), state, flow)
        elif name not in _SKIPPED and (not group.is_optional or name in ("shpinst", "moMathPara")):
            self._read(group, state, flow)

    def _render_special(self, group: Group, state: _State) -> str | None:
        """The text to put in place of an equation, object, text box, bullet or field; else None."""
        match group.name:
            case "moMath":
                return read_omml(self._build_omml(group, state, None))
            case "object":
                kind = "".join(self.read_text(each, state) for each in group.groups("objclass"))
                return marks.mark_unread("equation" if "Equation" in kind else "embedded object")
            case "shptxt":
                return f"\n{self.read_text(group, state)}\n"
            case "listtext" | "pntext":
                return self.read_text(group, state).strip() + " "
            case "field":
                return self._read_field(group, replace(state, font=None)) or None
        return None

    def _read_field(self, field: Group, state: _State) -> str:
        """The text of a field with no saved result: a symbol, an equation or a form's answer."""
        instruction = self.read_text(next(field.groups("fldinst"), Group()), state).strip()
        if re.match(r"EQ\s", instruction):
            return f"[equation: {instruction}]"
        form = next(field.groups("formfield"), Group())
        settings = {k: v for each in [form, *form.groups()] for k, v in each.get_words().items()}
        chosen = settings.get("ffres", _DEFAULT_STATE)
        chosen = (settings.get("ffdefres") if chosen == _DEFAULT_STATE else chosen) or 0
        if instruction.startswith("FORMCHECKBOX"):
            return marks.mark_tick(bool(chosen))
        entries = [self.read_text(each, state) for each in form.groups("ffl")]
        return "".join(entries[chosen : chosen + 1]) or read_symbol_field(instruction)

    def _build_omml(self, group: Group, state: _State, parent: Any) -> Any:
        """An equation as OMML, whose elements RTF writes as groups with an `m` before the name."""
        from lxml import etree

        name = group.name[1:] if group.name.startswith("m") else ""
        if parent is None:
            element = etree.Element(name)
        elif name == "r" or not any(each.name.startswith("m") for each in group.groups()):
            text = self.read_text(Group(group[1:] if name else group), state)
            text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").strip("\n")
            is_setting = parent.tag.endswith("Pr")
            element = etree.SubElement(parent, name) if name and name != "r" else parent
            if is_setting and name:
                element.set("val", text.strip())
            elif text:
                etree.SubElement(etree.SubElement(element, "r"), "t").text = text
            return element
        else:
            element = etree.SubElement(parent, name) if name else parent
        for each in group:
            if isinstance(each, Group):
                self._build_omml(each, state, element)
        return element


def _read_fonts(table: Group) -> dict[int | None, tuple[str, str]]:
    """Each font's name and encoding. Its entry may or may not have braces of its own."""
    fonts: dict[int | None, tuple[str, str]] = {}
    number, name, encoding = None, "", ""
    for item in table:
        if isinstance(item, Group):
            fonts |= {} if item.is_optional else _read_fonts(item)
            continue
        if isinstance(item, bytearray):
            name += item.decode("latin-1").rstrip("; ")
        elif item.name == "f":
            number, name, encoding = item.number, "", ""
        elif item.name == "fcharset":
            encoding = _CODE_PAGES.get(item.number or 0, "")
        elif item.name == "cpg":
            encoding = _name_code_page(item.number)
        fonts[number] = (name, encoding)
    fonts.pop(None, None)
    return fonts


def _name_code_page(number: int | None) -> str:
    return {10000: "mac_roman", 65001: "utf-8"}.get(number, f"cp{number}") if number else ""
