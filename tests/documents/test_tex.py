"""LaTeX sources, read as what they print."""

import pytest

from research_assistant import ResearchAssistant
from research_assistant.documents import read_bytes
from research_assistant.documents.notation.tex import convert_tex
from research_assistant.errors import DocumentError
from research_assistant.testing import ScriptedChatModel, tool_call
from tests.documents.archives import text_of

PAPER = r"""\documentclass[11pt]{article}
\usepackage[utf8]{inputenc}
\title{Ponds in\\ winter}
\begin{document}
\maketitle
\section*{Results}\label{sec:results}
% Old run: the model reaches an accuracy of 97.1\%.
As in M\"uller, the model reaches an accuracy
of 88.4\% over 1\,250 runs.
\iffalse The loss was 0.37. \fi
\end{document}
Spare text.
"""


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("5\\% up % not 9\nand on\\\\% nor 8\nend", "5% up and on\nend"),
        ("one % note\n\ntwo", "one\n\ntwo"),
        (r"a \iffalse 1 \ifx\a\b 2 \else 3 \fi $x \iff y$ \else 4 \fi b", "a 4 b"),
        (r"\newif\ifold \ifold 1\else 2\fi, \oldtrue\ifold 3\else 4\fi", "2, 3"),
        ("a \\if0 1\\fi\\begin{comment}\n2\n\\end{comment} b", "a b"),
        (r"Dvo\v{r}\'ak, M\o ller, Stra\ss e, Fran\c cois", "Dvořák, Møller, Straße, François"),
        (r"1{,}250, $1\,250\,000$ and \num{1250}, 5\,mg", "1,250, 1250000 and 1250, 5 mg"),
        (r"$3 \times 10^{-4}$, $e^{x+1}$, 10\textsuperscript{3}", "3 × 10^-4, e^(x+1), 10^3"),
        (r"$\mathbf{88.4} \pm 0.2$ at $-80\,^{\circ}$C", "88.4 ± 0.2 at -80 °C"),
        (r"$\frac{a+b}{2c}$, $2\frac12$, $\sqrt[3]{x}$", "(a+b)/(2c), 2 1/2, ∛(x)"),
        (r"\SI{5}{\micro\gram\per\liter}, \qtyrange{1}{2}{\percent}", "5 µg/L, 1 to 2 %"),
        (r"\newcommand{\acc}{88.4\%}\def\n#1{n = #1}\acc{} (\n{12})", "88.4% (n = 12)"),
        (r"\begin{lemma}[Kim]$\overline{x} \textless 3$\end{lemma}", "Kim\nx\u0305 < 3"),
        (r"\newcommand\dose[2][mg]{#2~#1}\dose{5}, \dose[g]{2}", "5 mg, 2 g"),
        (r"\newcommand{\old}[1]{}\newcommand\unused{97}a\old{96} b", "a b"),
        (r"\newenvironment{said}{``}{''}\begin{said}no\end{said}", "“no”"),
        (r"\let\oldemph\emph\renewcommand{\emph}[1]{\oldemph{#1}!}\emph{a}", "a!"),
        (r"\odd{1}{2} and \acc is \input{b}", r"\odd{1}{2} and \acc is [b not read here]"),
        (r"\url{http://a.test/a%20b~c} \verb|5%{| \texttt{x}", "http://a.test/a%20b~c 5%{ x"),
        ("\\begin{verbatim}\na %% 2\n  b\n\\end{verbatim}", "a %% 2\n  b"),
        (r"\sout{400} 650~\citep[p.~3]{kim}\footnote{Daily.}", "~~400~~ 650 [kim] (Daily.)"),
        (r"one} two \end{itemize} three $ four {five", "one two three four five"),
        (r"\begin{enumerate}\item A \item B\end{enumerate}", "1. A\n2. B"),
        (r"\begin{enumerate}[label=(\roman*),start=4]\item A\end{enumerate}", "(iv) A"),
    ],
)  # fmt: skip
def test_tex_reads_as_it_prints(source, text):
    assert text_of(source, "a.tex") == text


def test_a_table_keeps_its_columns():
    source = r"""\begin{table}[h]\centering\caption{Doses}\resizebox{0.9\textwidth}{!}{
    \begin{tabular}{@{}lp{2cm}r@{}}\toprule
    Arm & \multicolumn{2}{c}{Dose} \\ \cmidrule(lr){2-3}
    \multirow{2}{*}{A \& B} & 1 & \textbf{2} \\[2pt]
     & & \begin{tabular}{c}3\\mg\end{tabular} \\ \bottomrule
    \end{tabular}}\end{table}"""
    assert text_of(source, "a.tex") == (
        "Doses\n\n| Arm | Dose | Dose |\n| --- | --- | --- |\n"
        "| A & B | 1 | 2 |\n| A & B |  | 3 mg |"
    )


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (r"\def\a{\b\b}\def\b{\a}\a", "expands without end"),
        (r"a \iffalse b", r"no \\fi"),
        (r"\label{a The rest.", "never closed"),
    ],
)
def test_tex_that_cannot_be_followed_is_refused(source, cause):
    with pytest.raises(DocumentError, match=cause):
        read_bytes(source.encode(), "a.tex")


def test_a_paper_has_its_title_and_headings():
    paper = read_bytes(PAPER.encode(), "a.tex")
    assert paper.title == "Ponds in winter"
    assert paper.pages[0].text == (
        "# Ponds in winter\n\n## Results\n\n"
        "As in Müller, the model reaches an accuracy of 88.4% over 1250 runs."
    )


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        ("It reaches an accuracy of 97.1% [1].", "not_found"),
        ("The loss was 0.37 [1].", "not_found"),
        ("There were 1,250 runs [1].", "found"),
    ],
)
def test_only_what_is_printed_is_evidence(folder, home, claim, verdict):
    (folder / "paper.tex").write_text(PAPER)
    replies = [tool_call("manage_files", action="read", filepath="paper.tex"), claim, claim]
    model = ScriptedChatModel(replies=replies)
    with ResearchAssistant(model=model, workspace=folder, home=home, offline=True) as assistant:
        assert assistant.ask("How good?").checks[0].verdict == verdict
        assert assistant.search("Müller")[0].locator == "paper.tex"


@pytest.mark.parametrize(
    ("source", "text"),
    [
        (r"Use \verb", r"Use \verb"),
        (r"Use \verb|a_b| or \verb ", r"Use a_b or \verb"),
        (r"In \textcolor", r"In \textcolor"),
        (r"See \begin{pmatrix}", "See"),
        (r"See \begin{pmatrix}\end{pmatrix} here", "See here"),
    ],
)
def test_a_command_that_lacks_its_arguments_loses_no_text(source, text):
    assert convert_tex(source) == text
