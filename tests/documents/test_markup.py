"""HTML, XML and BibTeX."""

import pytest

from research_assistant.documents import read_bytes, read_text
from research_assistant.errors import DocumentError
from tests.documents.archives import text_of

PROSE = "".join(f"<p>In week {n}, the trial went on as it had been planned.</p>" for n in range(12))
STYLE = "<style>.c1{vertical-align:super} @media print{.c2{display:none}}</style>"
HALF = "<mfrac><mn>1</mn><mn>2</mn></mfrac>"


@pytest.fixture(params=["", PROSE], ids=["short", "long"])
def page(request):
    def read(body):
        prose = request.param
        html = f"<html><head>{STYLE}</head><body><article>{prose}{body}</article></body></html>"
        return " ".join(text_of(html, "a.html").split())

    return read


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("H<sub>2</sub>O", "H_2O"),
        ("10<sup>−</sup><sup>3 </sup>M", "10^−3 M"),
        ("e<sup>x<sub>1</sub></sup>", "e^(x_1)"),
        ('10<span class="c1">3</span><span class="c2">!</span>', "10^3!"),
        ('5 <font face="Symbol">m</font>g', "5 μg"),
        ("5 <span style='font-family:\"Symbol\",serif'>m</span>g", "5 μg"),
        ("9 \uf06dl", "9 [symbol U+F06D not read]l"),
        ('5 <img src="m.gif" alt="μ">g', "5 μg"),
        ('<span style="text-decoration: line-through">40</span>25', "~~40~~25"),
        ("<del>4<i></i>0</del><ins>25</ins>", "~~40~~25"),
        ('<span style="display:none">0007</span>7<span hidden>1</span>', "7"),
        ("<time>5 May</time>", "5 May"),
        (f"<math><mn>2</mn>{HALF}</math>", "2 1/2"),
        ("<math><mroot><mn>27</mn><mn>3</mn></mroot></math>", "∛(27)"),
        ("<math><mfenced><mi>a</mi><mi>b</mi></mfenced></math>", "(a,b)"),
        ("<math><munderover><mo>∑</mo><mi>i</mi><mi>n</mi></munderover><mi>x</mi></math>",
         "∑_i^n x"),
        ("<math><mtable><mtr><mtd><mn>1</mn></mtd><mtd><mn>2</mn></mtd></mtr></mtable></math>",
         "[1, 2]"),
        ("<math><mmultiscripts><mi>C</mi><mprescripts/><none/><mn>14</mn></mmultiscripts></math>",
         "^14 C"),
        ("<math><apply><plus/><cn>1</cn><cn>2</cn></apply></math>", "[equation not read]"),
        (f'<span class="katex"><span><math><semantics>{HALF}<annotation>x</annotation>'
         '</semantics></math></span><span class="katex-html">21</span></span>', "1/2"),
        (f'<span class="mwe-math-element"><span style="display: none;"><math>{HALF}</math></span>'
         '<img alt="half"></span>', "1/2"),
        ('<label><input type="checkbox"> Yes</label> <input type="radio" checked><label>No</label>',
         "☐ Yes ☑ No"),
        ("<select><option>Low<option selected>High</select>", "High"),
    ],
)  # fmt: skip
def test_html_text_keeps_its_meaning(page, html, text):
    assert f"It was {text} then." in page(f"<p>It was {html} then.</p>")


def test_a_filled_form_is_read(page):
    boxes = '<label><input type="radio">Yes</label><label><input type="radio" checked>No</label>'
    form = f"<form><fieldset><legend>Smoker</legend>{boxes}</fieldset></form>"
    assert "Smoker ☐ Yes ☑ No" in page(form)


def test_spans_leave_each_value_under_its_heading(page):
    text = page(
        """<table><thead><tr><th rowspan="9">Arm</th><th colspan="2">Score</th></tr>
        <tr><th>May</th><th>June</th></tr></thead><tbody>
        <tr><td rowspan="0">Low|dose</td><td></td><td>5</td></tr>
        <tr><td colspan="100">lost</td></tr></tbody></table>"""
    )
    assert "| Arm | Score | Score |" in text
    assert r"| Arm | May | June | | Low\|dose | | 5 | | Low\|dose | lost | lost |" in text


def test_spans_have_a_limit():
    with pytest.raises(DocumentError, match="merged cells"):
        text_of("<table>" + "<tr><td colspan=1000>x</td></tr>" * 1100, "a.html")


def facts(data, name):
    document = read_bytes(data.encode(), name)
    return document.title, document.authors, document.year, document.venue, document.doi


def test_citation_tags_identify_a_page():
    tags = [
        ("title", "CO&lt;sub&gt;2&lt;/sub&gt; in hives"),
        ("author", "Okoro, Ada"),
        ("author", "Ivo Tanabe"),
        ("author", "Unknown"),
        ("publication_date", "2019/03/01"),
        ("journal_title", "Apis"),
        ("doi", "doi:10.1234/a.1"),
    ]
    head = "".join(f'<meta name="citation_{name}" content="{value}">' for name, value in tags)
    assert facts(f"<title>Apis | Home</title>{head}<p>x", "a.html") == (
        "CO_2 in hives", ("Ada Okoro", "Ivo Tanabe"), 2019, "Apis", "10.1234/a.1",
    )  # fmt: skip
    assert facts('<meta name="author" content="admin"><p>x', "a.html") == ("", (), None, "", "")


JATS = """<?xml version="1.0"?><!DOCTYPE article SYSTEM "JATS.dtd">
<article xmlns:mml="http://www.w3.org/1998/Math/MathML"><front><journal-meta><journal-title-group>
<journal-title>Apis</journal-title></journal-title-group></journal-meta><article-meta>
<article-id pub-id-type="doi">10.1234/a.1</article-id><title-group><article-title>Hive
<italic>heat</italic></article-title></title-group><contrib-group><contrib contrib-type="author">
<name><surname>Sch&ouml;nberg</surname><given-names>Ada</given-names></name></contrib>
<contrib contrib-type="editor"><name><surname>Tanabe</surname></name></contrib></contrib-group>
<pub-date><day>1</day><month>3</month><year>2019</year></pub-date></article-meta></front><body>
<p>Of 250<xref ref-type="bibr">9</xref>, <inline-formula><alternatives><tex-math>x</tex-math>
<mml:math><mml:msup><mml:mn>10</mml:mn><mml:mn>2</mml:mn></mml:msup></mml:math></alternatives
></inline-formula> had p &lt; 0.05.</p></body><back><ref><element-citation><volume>12</volume><fpage
>34</fpage></element-citation></ref></back></article>"""


def test_jats_is_read_as_an_article():
    assert facts(JATS, "a.nxml") == ("Hive heat", ("Ada Schönberg",), 2019, "Apis", "10.1234/a.1")
    text = text_of(JATS, "a.xml")
    for part in ["Schönberg Ada", "1 3 2019", "Of 250[9], 10^2 had p < 0.05.", "12 34"]:
        assert part in text


def test_a_cals_table_keeps_its_values_in_their_columns():
    table = """<table-wrap><table><tgroup><colspec colname="a"/><colspec colname="b"/>
    <colspec colname="c"/><tbody><row><entry namest="a" nameend="b">Arm</entry><entry>n</entry>
    </row><row><entry morerows="1">Drug</entry><entry>low</entry><entry>7</entry></row>
    <row><entry>high</entry><entry>9</entry></row></tbody></tgroup></table></table-wrap>"""
    text = text_of(JATS.replace("</body>", f"{table}</body>"), "a.xml")
    assert "| Arm | Arm | n |" in text and "| Drug | high | 9 |" in text


def test_other_xml_keeps_its_tags_and_attributes():
    xml = '<a n="1">&#246;&eacute; &#60; 10<sup>3</sup>&amp;<![CDATA[&#246;]]></a>'
    assert text_of(xml, "a.xml") == '<a n="1">öé &lt; 10^3&amp;<![CDATA[&#246;]]></a>'


def test_bibtex_accents_are_letters_and_the_rest_is_as_saved(folder):
    saved = r"""a={\"O} b={Gar\c{c}on Mart{\'\i}n {\L}ukasz Gro\ss{} Nguy\~{\^e}n \v Simek}
    url={http://a.test/\~b%20c} t={{DNA} \& $\beta$ \left \url{x}}"""
    assert text_of(saved, "a.bib") == (
        "a={Ö} b={Garçon Martín Łukasz Groß Nguyễn Šimek}\n" + saved.splitlines()[1]
    )
    (folder / "a.bib").write_text(saved)
    assert read_text(folder / "a.bib") == saved
