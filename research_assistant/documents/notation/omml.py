"""Office's equations (OMML), as in Word, PowerPoint and RTF, written on one line."""

from typing import Any

from research_assistant.documents.notation import equations
from research_assistant.documents.notation.elements import attribute, child, is_on, name_of
from research_assistant.documents.notation.equations import Term, joined
from research_assistant.documents.notation.marks import struck
from research_assistant.documents.notation.symbol_fonts import spelt


def read_omml(math: Any) -> str:
    return equations.inline(_term(math))


def _term(element: Any) -> Term:
    name = "" if element is None else name_of(element)
    if not name or name in ("del", "moveFrom") or name.endswith("Pr"):
        return Term()
    if name == "r":
        return _run(element)
    settings = child(element, f"{name}Pr")

    def part(name: str) -> Term:
        return Term() if is_on(child(settings, f"{name}Hide")) else _term(child(element, name))

    def setting(name: str, default: str = "") -> str:
        return attribute(child(settings, name), "val", default)

    if child(settings, "ctrlPr", "del") is not None:
        name = ""  # The frame was deleted as a tracked change; what was in it may remain.
    match name:
        case "d":
            inside = setting("sepChr", "|").join(each.text for each in _entries(element))
            return equations.fenced(setting("begChr", "("), inside, setting("endChr", ")"))
        case "f" if setting("type") == "noBar":
            return equations.matrix([[part("num")], [part("den")]])
        case "f":
            return equations.fraction(part("num"), part("den"))
        case "rad":
            return equations.root(part("e"), part("deg"))
        case "sSup" | "sSub" | "sSubSup":
            return equations.scripted(part("e"), part("sub"), part("sup"))
        case "sPre":
            return joined([equations.scripted(Term(), part("sub"), part("sup")), part("e")])
        case "limLow":
            return equations.scripted(part("e"), part("lim"), Term())
        case "limUpp":
            return equations.scripted(part("e"), Term(), part("lim"))
        case "nary":
            sign = equations.scripted(Term(setting("chr", "∫")), part("sub"), part("sup"))
            return Term(f"{sign.text} {equations.summand(part('e'))}")
        case "func":
            argument = part("e").text
            whole = [name_of(each) for each in element.iterfind("{*}e/*")] in (
                ["d"],
                ["d", "ctrlPr"],
            )
            return Term(part("fName").text + (argument if whole else f"({argument})"))
        case "acc":
            return equations.accented(part("e"), setting("chr", "^"))
        case "bar":
            return equations.accented(part("e"), "¯" if setting("pos") == "top" else "\u0332")
        case "m":
            return equations.matrix(map(_entries, element.iterfind("{*}mr")))
        case "eqArr":
            return Term("; ".join(each.text.replace("&", "") for each in _entries(element)))
        case "phant" if setting("show") in ("0", "false", "off"):
            return Term()
        case "borderBox" if any(map(is_on, _strikes(settings))):
            return Term(struck(part("e").text))
    return joined(map(_term, element))


def _entries(element: Any) -> list[Term]:
    return [_term(each) for each in element.iterfind("{*}e")]


def _strikes(settings: Any) -> list[Any]:
    return [each for each in ([] if settings is None else settings) if "strike" in name_of(each)]


def _run(run: Any) -> Term:
    if is_on(child(run, "rPr", "vanish")) or child(run, "del") is not None:
        return Term()
    font = attribute(child(run, "rPr", "rFonts"), "ascii")
    text = "".join(
        spelt(each.text or "", font)
        if name_of(each) == "t"
        else spelt(chr(int(attribute(each, "char"), 16)), attribute(each, "font"))
        for each in run.iter("{*}t", "{*}sym")
    )
    is_struck = is_on(child(run, "rPr", "strike")) or is_on(child(run, "rPr", "dstrike"))
    return Term(struck(text) if is_struck else text)
