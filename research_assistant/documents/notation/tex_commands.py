"""What common LaTeX commands print, as macros. pylatexenc knows the symbols and accents."""

from typing import NamedTuple


class Macro(NamedTuple):
    """A command that stands for other TeX."""

    arguments: str
    """The bracket that opens each argument. Only those in braces are required."""
    body: str
    default: str = ""
    """The value of an optional argument that is left out."""


_NAMES_BY_MEANING = {
    # Layout
    ("", "{}"): """bf it em rm sf tt sc sl bfseries itshape rmfamily sffamily ttfamily scshape
        upshape mdseries normalfont boldmath tiny scriptsize footnotesize small normalsize large
        Large LARGE huge Huge centering raggedright raggedleft noindent indent maketitle protect
        relax xspace displaystyle textstyle scriptstyle left right big Big bigg Bigg bigl bigr Bigl
        Bigr limits nolimits nonumber notag makeatletter makeatother appendix tableofcontents
        linenumbers sloppy unskip strut hline endhead endfirsthead endfoot endlastfoot ( ) - / @
        global long today""",
    ("", " "): "hfill vfill enspace newblock",
    ("", "\n\n"): "par newpage clearpage smallskip medskip bigskip [ ] end{minipage}",
    ("[", ""): "toprule midrule bottomrule addlinespace pagebreak nopagebreak",
    ("[({", ""): """documentclass usepackage RequirePackage label index cline cmidrule color
        rowcolor cellcolor phantom hphantom vphantom bibliographystyle pagestyle thispagestyle
        hypersetup graphicspath captionsetup sisetup geometry noalign noopsort nocite
        deleted DIFdel DIFdelFL""",
    ("[{{", ""): "setlength addtolength setcounter addtocounter fontsize rule",
    ("{[{[", ""): "newtheorem newcolumntype",
    ("[[[{", "\n\n"): "begin{minipage} begin{subfigure} begin{subtable} begin{multicols}",
    ("", "{}\n\n"): "end{subfigure} end{subtable} end{multicols}",
    # Text in another font or a box
    ("{", "{#1}"): """textbf textit textrm textsf texttt textsc textsl textup textmd textnormal
        emph text mbox fbox centerline uline hl mathbf mathit mathsf mathtt mathrm boldsymbol bm
        operatorname ensuremath mkbibemph NoCaseChange DIFadd DIFaddFL url nolinkurl""",
    ("[{", "{#2}"): "makecell thead shortstack added num numprint si unit",
    ("[{{", "{#3}"): "scalebox rotatebox raisebox parbox foreignlanguage",
    ("{{{", "{#3}"): "resizebox",
    ("[{{", "{#2}"): "replaced",
    ("{{", "{#2} ({#1})"): "href",
    ("{", "^{#1}"): "textsuperscript",
    ("{", "_{#1}"): "textsubscript",
    ("{", "“{#1}”"): "enquote mkbibquote",
    ("", r"\frac"): "dfrac tfrac nicefrac sfrac",
    ("", r"\\{}"): "newline tabularnewline linebreak",
    ("", ", "): "and And AND",
    ("", "LaTeX"): "LaTeX",
    ("", "TeX"): "TeX",
    ("", "<"): "textless lt",
    ("", ">"): "textgreater gt",
    ("", "‖"): "|",
    ("", r"\bar"): "overline",
    ("", r"\hat"): "widehat",
    ("", r"\tilde"): "widetilde",
    # Parts of a paper
    ("[{", r"\heading{1}{#2}"): "title",
    ("[{", r"\heading{2}{#2}"): "part chapter section",
    ("[{", r"\heading{3}{#2}"): "subsection",
    ("[{", r"\heading{4}{#2}"): "subsubsection paragraph subparagraph",
    ("", r"\heading{2}{Abstract}"): "begin{abstract}",
    ("{", r"\heading{2}{References}"): "begin{thebibliography}",
    ("", "\n\n{}"): "end{abstract} end{thebibliography} begin{document}",
    ("[{", "\n\n{#2}\n\n"): "author date affiliation affil address keywords caption subcaption",
    ("[{", "\n\n{}[#2] "): "bibitem",
    ("[{", " ({#2})"): "footnote thanks",
    ("[[{", "{}[#3]"): """cite citep citet citealp citealt citeauthor citeyear parencite textcite
        autocite footcite supercite ref eqref autoref cref Cref pageref""",
    ("[{", "\n\n{}[picture not read]\n\n"): "includegraphics",
    ("{", "{}[#1 not read here]"): "input include subfile bibliography",
    # siunitx
    ("[{{", "{#2} {#3}"): "SI qty",
    ("[{{", "{#2} to {#3}"): "numrange",
    ("[{{{", "{#2} to {#3} {#4}"): "SIrange qtyrange",
    ("[{", "{#2}°"): "ang",
}
_UNITS = """pico=p nano=n micro=µ milli=m centi=c deci=d kilo=k mega=M giga=G gram=g kilogram=kg
    metre=m meter=m litre=L liter=L second=s minute=min hour=h mole=mol molar=M kelvin=K celsius=°C
    degreeCelsius=°C degree=° hertz=Hz volt=V ampere=A watt=W joule=J newton=N pascal=Pa
    electronvolt=eV percent=\\% per=/ squared=^2 cubed=^3"""

COMMANDS = {
    f"\\{name}": Macro(arguments, body)
    for (arguments, body), names in _NAMES_BY_MEANING.items()
    for name in names.split()
} | {f"\\{name}": Macro("", unit) for name, unit in (each.split("=") for each in _UNITS.split())}
