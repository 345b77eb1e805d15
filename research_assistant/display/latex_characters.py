"""Any text as LaTeX that prints it, under pdfLaTeX, XeLaTeX and LuaLaTeX alike.

Signs, Greek and scripts become commands. Latin letters and other alphabets stay as they are, to be
read and searched, and the preamble declares those that pdfLaTeX does not know.
"""

import re
import textwrap
import unicodedata
from collections.abc import Iterable
from functools import cache
from itertools import groupby

# BibTeX counts braces even after a backslash, so they are written as commands.
_ESCAPES = (
    {char: f"\\{char}" for char in "&%$#_"}
    | {"{": r"\textbraceleft{}", "}": r"\textbraceright{}", "\\": r"\textbackslash{}"}
    | {"~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "`": r"\textasciigrave{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}"}
)
_KNOWN = re.compile("[\n -~¡-ÿĀ-ĥĨ-ķĹ-ľŁ-ňŊ-ťŨ-žȘ-ț–—‘’“”…•€™]")
"""What pdfLaTeX reads unaided."""
_CONTROL = re.compile(r"[\s\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_INVISIBLE = re.compile("[\xad\u200b\u200e\u200f\u2060-\u2064\ufe00-\ufe0f\ufeff]")
_CLUSTER = re.compile("[^\u0300-\u036f][\u0300-\u036f]*|.")
_SCRIPTS = {"<super>": "textsuperscript", "<sub>": "textsubscript"}
_ADDITIONS = {
    "′": "'",
    "″": "''",
    "ħ": r"\hbar",
    "ɛ": r"\varepsilon",
    "★": r"\bigstar",
    "●": r"\bullet",
    "▲": r"\blacktriangle",
    "▼": r"\blacktriangledown",
    "➔": r"\to",
    "➡": r"\to",
    **dict.fromkeys("・‧", r"\cdot"),
    **dict.fromkeys("✓✔✅", r"\checkmark"),
    **dict.fromkeys("✕✖✗✘❌", r"\times"),
}
"""Signs that pylatexenc's table lacks, or gives as a quotation mark or another letter."""
_UNAVAILABLE = re.compile(
    r"\\(?:(?i:cyr)\w+|mathscr|mathchar|nument|textfrac|text(?:hvlig|nrleg|schwa|phi|glotstop|turnk)"
    r"|arrowwave\w+|dblarrowupdown|DownArrowUpArrow|rightangle\w*|(?:surf|vol|clw)integral|clockoint"
    r"|sqrint|homothetic|lazysinv|approxnotequal|tildetrpl|allequal|estimates|starequal|truestate"
    r"|not(?:lessgreater|greaterless)|forcesextra|VDash|original|image|hermitconjmatrix|verymuch\w+"
    r"|precedesnotsimilar|udots|varperspcorrespond|recorder|quarternote)\b"
    r"|^\\(?:acute|Upsilon|flat|natural|sharp)\b|\\not\\kern"
)
"""The table's entries that need more than amsmath and amssymb, or that are faulty."""
_ACCENTS = {
    "\u0300": (r"\`{%s}", "grave"),
    "\u0301": (r"\'{%s}", "acute"),
    "\u0302": (r"\^{%s}", "hat"),
    "\u0303": (r"\~{%s}", "tilde"),
    "\u0304": (r"\={%s}", "bar"),
    "\u0305": (r"\={%s}", "bar"),
    "\u0306": (r"\u{%s}", "breve"),
    "\u0307": (r"\.{%s}", "dot"),
    "\u0308": (r"\"{%s}", "ddot"),
    "\u0309": (r"{\accent39 %s}", ""),  # T1 has no Vietnamese hook or horn, so they are commas.
    "\u030a": (r"\r{%s}", "mathring"),
    "\u030b": (r"\H{%s}", ""),
    "\u030c": (r"\v{%s}", "check"),
    "\u031b": (r"%s\kern-.15em'", ""),
    "\u0323": (r"\d{%s}", ""),
    "\u0327": (r"\c{%s}", ""),
    "\u0328": (r"\k{%s}", ""),
    "\u0331": (r"\b{%s}", ""),
}
"""Each combining mark on a letter, and its command in mathematics."""
_FALLBACK = r"""% \fallback says what to print for a character that the font lacks.
\ifPDFTeX\let\fallback\DeclareUnicodeCharacter\else
\newcommand{\fallback}[2]{\catcode"#1=\active\begingroup\lccode`\~="#1
  \lowercase{\endgroup\protected\def~}{\iffontchar\font"#1 \char"#1 \else#2\fi}}\fi
\makeatletter\newcommand{\codepoints}[1]{\@for\code:=#1\do
  {\edef\next{\noexpand\fallback{\code}{[U+\code]}}\next}}\makeatother"""
_CHINESE_FONTS = {"gb2312": "gbsn", "big5": "bsmi"}
"""The CJK package's fonts, by the character set that each covers."""
_CHINESE = r"""\newif\ifchinese
\ifPDFTeX\IfFileExists{c70%(font)s.fd}{\chinesetrue\usepackage{CJKutf8}
  \AtBeginDocument{\begin{CJK}{UTF8}{%(font)s}}\AtEndDocument{\clearpage\end{CJK}}}{}
\else\IfFileExists{ctex.sty}{\chinesetrue\usepackage[scheme=plain]{ctex}}{}\fi"""

_STAND_IN = r"""\def\standin#1#2{\ifcsname u8:\detokenize{#1}\endcsname\else
  \expandafter\def\csname u8:\detokenize{#1}\endcsname{{#2}}\fi}"""
"""Says what pdfLaTeX prints for a character that it lacks. Other engines use their font."""
_CHINESE_IN_GROUP = r"""\def\closechinese{}\ifdefined\CJK\IfFileExists{c70%(font)s.fd}%%
  {\begin{CJK}{UTF8}{%(font)s}\def\closechinese{\end{CJK}}\def\standin##1##2{}}{}\fi
%(else)s"""


def escape_latex(text: str) -> str:
    """Write a text, on one line, so that LaTeX prints it and runs none of it."""
    text = unicodedata.normalize("NFC", _INVISIBLE.sub("", _CONTROL.sub(" ", text)))
    written = []
    for script, clusters in groupby(_CLUSTER.findall(text), key=_find_script):
        if script:
            lowered = unicodedata.normalize("NFKC", "".join(clusters))
            written.append(rf"\{script}{{{escape_latex(lowered)}}}")
        else:
            written += map(_encode, clusters)
    return "".join(written)


def replace_emoji(latex: str) -> str:
    """Write each character past U+FFFF as its code point: the CJK package lets none be declared."""
    return re.sub("[\U00010000-\U0010ffff]", lambda found: f"{{[U+{ord(found[0]):X}]}}", latex)


def declare_characters(latex: str) -> list[str]:
    """Write the preamble's lines for the characters that would stop LaTeX, or that it would drop.

    One that no installed font has is printed as its code point.
    """
    unknown = {char for char in set(latex) if not _KNOWN.match(char)}
    letters = {char: built for char in sorted(unknown) if (built := _add_accents(char))}
    lines = [_FALLBACK] if unknown else []
    lines += [rf"\fallback{{{ord(char):04X}}}{{{built}}}" for char, built in letters.items()]
    others = unknown - set(letters)
    covers = {
        font: {char for char in others if char.encode(charset, "ignore")}
        for charset, font in _CHINESE_FONTS.items()
    }
    font = max(covers, key=lambda name: len(covers[name]))
    wide = {char for char in others if re.match("[\u3000-\u9fff\uff00-\uffef]", char)}
    if not (covers[font] or wide):
        return [*lines, _list_code_points(others)] if others else lines
    by_pdftex, by_others = (_list_code_points(others - has) for has in (covers[font], wide))
    choice = rf"\ifchinese\ifPDFTeX{by_pdftex}\else{by_others}\fi\else"
    return [*lines, _CHINESE % {"font": font}, choice, rf"{_list_code_points(others)}\fi"]


def declare_in_group(text: str, latex: str) -> tuple[list[str], list[str]]:
    """Write the lines before and after a text's `latex`, for a document whose preamble is not ours.

    They last as long as their group. What that document cannot print is printed as its code point.
    """
    unusual = sorted(char for char in set(text) if not char.isascii() and char != "–")
    before = [r"\ifdefined\Umathcode\else\fontencoding{T1}\selectfont\fi"] * bool(unusual)
    commands = {
        command: char
        for char in unusual
        for command in re.findall(r"\\(?!ensuremath)[A-Za-z]+", escape_latex(char))
    }
    before += [rf"\providecommand{{{name}}}{{[U+{ord(c):04X}]}}" for name, c in commands.items()]
    unknown = sorted(char for char in set(latex) if not _KNOWN.match(char))
    covers = {
        font: [char for char in unknown if char >= "\u3000" and char.encode(charset, "ignore")]
        for charset, font in _CHINESE_FONTS.items()
    }
    font = max(covers, key=lambda name: len(covers[name]))
    before += [_STAND_IN] * bool(unknown)
    before += [_write_stand_in(char) for char in unknown if char not in covers[font]]
    if not covers[font]:
        return before, []
    stand_ins = "%\n".join(map(_write_stand_in, covers[font]))
    return [*before, _CHINESE_IN_GROUP % {"font": font, "else": stand_ins}], [r"\closechinese"]


def _write_stand_in(char: str) -> str:
    return rf"\standin{{{char}}}{{{_add_accents(char) or f'[U+{ord(char):04X}]'}}}"


@cache
def list_symbols() -> frozenset[str]:
    """List the commands that print one sign in a formula, such as `odot`."""
    found = (re.fullmatch(r"\\ensuremath\{\\(\w+)\}", each) for each in _load_table().values())
    return frozenset(symbol[1] for symbol in found if symbol)


def _list_code_points(characters: Iterable[str]) -> str:
    lines = textwrap.wrap(" ".join(f"{ord(char):04X}" for char in sorted(characters)), 80)
    return "\\codepoints{" + ",%\n".join(line.replace(" ", ",") for line in lines) + "}"


def _find_script(cluster: str) -> str | None:
    """The command that raises or lowers a character such as ² or ₂."""
    tag = unicodedata.decomposition(cluster[0]).partition(" ")[0]
    return None if cluster[0] in "ªº™℠" else _SCRIPTS.get(tag)


def _encode(cluster: str) -> str:
    if len(cluster) > 1:
        return _add_accents(cluster) or "".join(map(_encode, cluster))
    if _KNOWN.match(cluster):
        return _ESCAPES.get(cluster, cluster)
    if command := _load_table().get(cluster):
        return f"{{{command}}}" if re.search(r"\\[A-Za-z]+$", command) else command
    tag, *codes = unicodedata.decomposition(cluster).split() or [""]
    parts = "".join(chr(int(code, 16)) for code in codes)
    if tag == "<fraction>":  # On the line, 2⅓ would read as 21/3.
        return r"\textsuperscript{{{}}}/\textsubscript{{{}}}".format(*parts.split("\u2044"))
    return escape_latex(parts) if tag in ("<compat>", "<font>", "<square>") else cluster


def _add_accents(cluster: str) -> str:
    """Build a Latin or Greek letter from its base and its marks; empty if that cannot be done."""
    base, *marks = list(unicodedata.normalize("NFD", cluster))
    if not (marks and base.isalpha() and set(marks) <= set(_ACCENTS)):
        return ""
    # An accent above must be put on the bare letter, so those come first.
    accents = [_ACCENTS[m] for m in sorted(marks, key=unicodedata.combining, reverse=True)]
    built = _encode(base)
    if built.isalpha() and _KNOWN.match(built):
        for form, _ in accents:
            built = form % built
    elif built.startswith(r"\ensuremath") and all(name for _, name in accents):
        for _, name in accents:
            built = rf"\ensuremath{{\{name}{{{built}}}}}"
    else:
        return ""
    return built


@cache
def _load_table() -> dict[str, str]:
    """Load pylatexenc's commands, up to the mathematical alphabets, which few fonts have whole."""
    from pylatexenc.latexencode import get_builtin_uni2latex_dict

    table = {
        chr(code): command
        for code, command in get_builtin_uni2latex_dict().items()
        if 0x7F < code <= 0xFFFF and not _UNAVAILABLE.search(command)
    }
    return table | {char: rf"\ensuremath{{{sign}}}" for char, sign in _ADDITIONS.items()}
