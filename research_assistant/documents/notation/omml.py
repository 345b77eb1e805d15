"""Office's equations (OMML), as in Word, PowerPoint and RTF, written on one line."""

from typing import Any

from research_assistant.documents.notation import equations
from research_assistant.documents.notation.elements import attribute, child, is_on, name_of
from research_assistant.documents.notation.equations import Term, join_terms
from research_assistant.documents.notation.marks import mark_struck
from research_assistant.documents.notation.symbol_fonts import decode_symbols


def read_omml(math: Any) -> str:
    return equations.write_inline(_read_term(math))


def _read_term(element: Any) -> Term:
    name = "" if element is None else name_of(element)
    if not name or name in ("del", "moveFrom") or name.endswith("Pr"):
        return Term()
    if name == "r":
        return _read_run(element)
    settings = child(element, f"{name}Pr")

    def read(name: str) -> Term:
        return Term() if is_on(child(settings, f"{name}Hide")) else _read_term(child(element, name))

    def get_option(name: str, default: str = "") -> str:
        return attribute(child(settings, name), "val", default)

    if child(settings, "ctrlPr", "del") is not None:
        name = ""  # A tracked change deleted the structure, but its content may remain.
    match name:
        case "d":
            inside = get_option("sepChr", "|").join(each.text for each in _read_entries(element))
            return Term(get_option("begChr", "(") + inside + get_option("endChr", ")"))
        case "f" if get_option("type") == "noBar":
            return equations.make_matrix([[read("num")], [read("den")]])
        case "f":
            return equations.make_fraction(read("num"), read("den"))
        case "rad":
            return equations.make_root(read("e"), read("deg"))
        case "sSup" | "sSub" | "sSubSup":
            return equations.add_scripts(read("e"), read("sub"), read("sup"))
        case "sPre":
            return join_terms([equations.add_scripts(Term(), read("sub"), read("sup")), read("e")])
        case "limLow":
            return equations.add_scripts(read("e"), read("lim"), Term())
        case "limUpp":
            return equations.add_scripts(read("e"), Term(), read("lim"))
        case "nary":
            sign = equations.add_scripts(Term(get_option("chr", "∫")), read("sub"), read("sup"))
            return Term(f"{sign.text} {equations.bracket_sum(read('e'))}")
        case "func":
            argument = read("e").text
            children = [name_of(each) for each in element.iterfind("{*}e/*")]
            has_brackets = children in (["d"], ["d", "ctrlPr"])
            return Term(read("fName").text + (argument if has_brackets else f"({argument})"))
        case "acc":
            return equations.add_accent(read("e"), get_option("chr", "^"))
        case "bar":
            return equations.add_accent(read("e"), "¯" if get_option("pos") == "top" else "\u0332")
        case "m":
            return equations.make_matrix(map(_read_entries, element.iterfind("{*}mr")))
        case "eqArr":
            return Term("; ".join(each.text.replace("&", "") for each in _read_entries(element)))
        case "phant" if get_option("show") in ("0", "false", "off"):
            return Term()
        case "borderBox" if settings is not None:
            if any(is_on(each) for each in settings if "strike" in name_of(each)):
                return Term(mark_struck(read("e").text))
    return join_terms(map(_read_term, element))


def _read_entries(element: Any) -> list[Term]:
    return [_read_term(each) for each in element.iterfind("{*}e")]


def _read_run(run: Any) -> Term:
    if is_on(child(run, "rPr", "vanish")) or child(run, "del") is not None:
        return Term()
    font = attribute(child(run, "rPr", "rFonts"), "ascii")
    text = "".join(
        decode_symbols(each.text or "", font)
        if name_of(each) == "t"
        else decode_symbols(chr(int(attribute(each, "char"), 16)), attribute(each, "font"))
        for each in run.iter("{*}t", "{*}sym")
    )
    is_struck = is_on(child(run, "rPr", "strike")) or is_on(child(run, "rPr", "dstrike"))
    return Term(mark_struck(text) if is_struck else text)
