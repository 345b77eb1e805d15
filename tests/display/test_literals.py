"""Asterisks, underscores, tildes and dollar signs that mean themselves reach every reader."""

import docx
import pytest
from lxml import html
from markdown_it import MarkdownIt

from research_assistant.display.markdown import strip_markdown
from tests.chat_server import says
from tests.display.examples import claim, plain
from tests.display.tex import compile_latex, squeeze

LITERAL = [
    "The design was 2*3*4.",
    "So a*b*c, x**2 + y**2 and (a+b)*(c+d)*(e+f), or 2 * 3 * 4.",
    "It held at p<0.05*, p<0.01** and p<0.001***.",
    "Both (0.05)*, (0.03)*, 12%*, and 14%*, were so.",
    "*p<0.05, **p<0.01. Age gave 0.31* and dose 0.52**",
    "HLA-B*57:01, HLA-A*02:01, CYP2D6*4/*10, *1/*2 and *3 or CYP2C19*17",
    "Use COUNT(*) or SUM(*) on data/*.csv and img/*.png with *args, **kwargs",
    "Call snake_case_name, __init__, __main__.py, _TYPE_, _my_var and n_iter_ here.",
    "Take x_{i} + y_{j} and (a)_1_(b).",
    "From 5~10 to 20~30, ~4 or ~6, and 5~~10 or 20~~30.",
    "It costs $5 and $10, US$3 or US$4, $2-$6, and $8 (in US$).",
    "Cost ($) and price ($), in $HOME/$USER, by df$a+df$b.",
    ">50% of them left.",
    "面积是长*宽*高，即3*4*5。",
]


def read_html(source):
    return html.fromstring(source).find_class("ra-text")[0]


def read_exports(answer, folder):
    """The answer's text as each reader shows it. The page shows the notebook's HTML."""
    markdown = answer.save(folder / "a.md").read_text(encoding="utf-8")
    word = docx.Document(answer.save(folder / "a.docx"))
    return {
        "notebook": read_html(answer._repr_html_()).text_content(),
        "html": read_html(answer.save(folder / "a.html").read_text("utf-8")).text_content(),
        "md": html.fromstring(MarkdownIt("js-default").render(markdown)).text_content(),
        "docx": "\n".join(paragraph.text for paragraph in word.paragraphs),
        "batch": strip_markdown(answer.text),
    }


@pytest.mark.parametrize("text", LITERAL)
def test_a_literal_mark_is_kept(text, tmp_path):
    shown = read_exports(plain(text, sources=()), tmp_path)
    assert {name: seen for name, seen in shown.items() if text not in seen} == {}


def test_literal_marks_are_kept_among_checked_claims(make, server, tmp_path):
    server.script(says("\n\n".join(LITERAL)))
    answer = make(verify="flag").ask("Which design?")
    assert "3" in [check.text for check in answer.checks]
    for name, seen in read_exports(answer, tmp_path).items():
        assert [text for text in LITERAL if text not in seen] == [], name


def test_literal_marks_are_kept_in_the_compiled_latex(tmp_path):
    printed = compile_latex(plain("\n\n".join(LITERAL[:-1]), sources=()).save(tmp_path / "a.tex"))
    assert [text for text in LITERAL[:-1] if squeeze(text) not in printed] == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("*E. coli*, _in vivo_, __two words__", "<em>E. coli</em>, <em>in vivo</em>, <strong>two"),
        ("*p*<0.05, *n*th, *t*(28)", "<em>p</em>&lt;0.05, <em>n</em>th, <em>t</em>(28)"),
        ("**2*3*4** or *a 2*3*4 design*", "<strong>2*3*4</strong> or <em>a 2*3*4 design</em>"),
        (
            "**0.31*** and **0.3* in all**",
            "<strong>0.31*</strong> and <strong>0.3* in all</strong>",
        ),
        ("***a*** **b *c***", "<em><strong>a</strong></em> <strong>b <em>c</em></strong>"),
        ("***a** b*", "<em><strong>a</strong> b</em>"),
        ("**p < 0.05**, (**.45**)", "<strong>p &lt; 0.05</strong>, (<strong>.45</strong>)"),
        (
            "共**35**篇，菌*E. coli*是**重点**",
            "共<strong>35</strong>篇，菌<em>E. coli</em>是<strong>",
        ),
        ("**$5** or **$10**, ~~no~~", "<strong>$5</strong> or <strong>$10</strong>, <s>no</s>"),
        ("**`a*b*c`** `$5` `$6`", "<strong><code>a*b*c</code></strong> <code>$5</code>"),
        ("* a\n* **b**:c\n\n***", "<li><strong>b</strong>:c</li>"),
        (r"2\*3\*4", "2*3*4"),
    ],
)
def test_emphasis_is_still_emphasis(text, expected):
    answer = plain(text, sources=())
    assert expected in html.tostring(read_html(answer._repr_html_()), encoding="unicode")
    assert expected in MarkdownIt("js-default").render(answer.to_markdown())


def test_markdown_escapes_what_other_viewers_pair_and_leaves_code_formulas_and_addresses():
    kept = 'CO$_2$, $a^*_i \\weird b^*$, https://a.org/~b/~c\n\n```json\n{"a": "2*3*4 $5"}\n```'
    markdown = plain(f"5~10, 20~30, $5 and $10; {kept}", sources=()).to_markdown()
    assert markdown == f"5\\~10, 20\\~30, \\$5 and \\$10; {kept}\n"


def test_a_formula_that_cannot_be_typeset_is_shown_as_it_was_written():
    text = r"So $\weird{a}_{i} *b* \\ \{c\}$ and $\text{n_obs}$."
    assert text in read_html(plain(text)._repr_html_()).text_content()


def test_a_formula_may_touch_a_word_or_a_number():
    page = read_html(
        plain(r"CO$_2$ rose $\sim$5 times, to 2 $M_\odot \rightarrow 3$.")._repr_html_()
    )
    assert len(page.xpath(".//math")) == 3 and "$" not in page.text_content()


def test_claims_keep_their_places_after_a_path_is_cut(tmp_path):
    text = f"7 in {tmp_path}/a.csv, 8 in {tmp_path}/b.csv, so *8* or 8."
    answer = plain(text, claim(text, "7"), claim(text, "8* or"), claim(text, "8 in"))
    page = read_html(answer.save("a.html").read_text(encoding="utf-8"))
    assert page.xpath(".//mark/text()") == ["7", "8 in", "8", " or"]
