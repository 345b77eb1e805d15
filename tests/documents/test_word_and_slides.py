import re

import docx
import pptx
import pytest
from docx.enum.style import WD_STYLE_TYPE
from pptx.chart.data import CategoryChartData, XyChartData
from pptx.enum.chart import XL_CHART_TYPE

from tests.documents.archives import edited, text_of
from tests.documents.samples import saved

MATH = 'xmlns:m="http://schemas.openxmlformats.org/officeDocument/2006/math"'


def paragraph(xml):
    body = f"<w:body><w:p>{xml}</w:p>"
    data = edited(
        saved(docx.Document()), "word/document.xml", lambda x: x.replace("<w:body>", body)
    )
    return text_of(data, "a.docx")


def run(text, settings=""):
    return f'<w:r><w:rPr>{settings}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def field(instruction, data=""):
    return (
        f'<w:r><w:fldChar w:fldCharType="begin"><w:ffData>{data}</w:ffData></w:fldChar></w:r>'
        f"<w:r><w:instrText>{instruction}</w:instrText></w:r>"
        '<w:r><w:fldChar w:fldCharType="end"/></w:r>'
    )


def omml(short):
    """An equation from tags with no prefix, and text with no run around it."""
    xml = re.sub(r"(?:^|(?<=>))[^<>]+", r"<r><t>\g<0></t></r>", short)
    xml = re.sub("</?", r"\g<0>m:", xml).replace(" val=", " m:val=")
    return f"<m:oMath {MATH}>{xml}</m:oMath>"


UP = '<w:vertAlign w:val="superscript"/>'


@pytest.mark.parametrize(
    ("xml", "text"),
    [
        (run("10") + run("−", UP) + run("3 ", UP + "<w:b/>") + run("M"), "10^−3 M"),
        (run("10") + run("3", UP) + run("5"), "10^3 5"),
        (run("e") + run("x+1", UP), "e^(x+1)"),
        (run("10") + run("6", '<w:position w:val="6"/>'), "10^6"),
        (run("10") + run("6", '<w:position w:val="1"/>'), "106"),
        (run("10") + f'<w:r><w:rPr>{UP}</w:rPr><w:sym w:font="Symbol" w:char="F02D"/></w:r>'
         + run("4", UP), "10^−4"),
        (run("4", "<w:dstrike/>") + run("6", '<w:strike w:val="0"/>'), "~~4~~6"),
        (run("m", '<w:rFonts w:ascii="Segoe UI Symbol"/>'), "m"),
        (run("m", '<w:rFonts w:cs="Symbol"/>'), "m"),
        ('<w:r><w:sym w:font="Wingdings 2" w:char="F052"/></w:r>', "☑"),
        ('<w:r><w:sym w:font="MT Extra" w:char="F06C"/></w:r>', "[symbol U+F06C not read]"),
        (field(r'SYMBOL 109 \f "Symbol" \s 12'), "μ"),
        (field("FORMCHECKBOX", '<w:checkBox><w:default w:val="0"/><w:checked/></w:checkBox>'), "☑"),
        (field("FORMDROPDOWN", '<w:ddList><w:result w:val="1"/><w:listEntry w:val="Low"/>'
               '<w:listEntry w:val="High"/></w:ddList>'), "High"),
        ('<w:sdt><w:sdtPr><w14:checkbox><w14:checked w14:val="1"/></w14:checkbox></w:sdtPr>'
         f"<w:sdtContent>{run('☒')}</w:sdtContent></w:sdt>", "☑"),
        (f"<w:sdt><w:sdtPr><w:showingPlcHdr/></w:sdtPr><w:sdtContent>{run('e.g. 40')}"
         "</w:sdtContent></w:sdt>", "[not filled in]"),
        ('<w:r><w:object><o:OLEObject ProgID="Equation.DSMT4"/></w:object></w:r>',
         "[equation not read]"),
        (run("2") + omml("<f><num>1</num><den>2</den></f>"), "2 1/2"),
    ],
)  # fmt: skip
def test_word_text_keeps_its_meaning(xml, text):
    assert paragraph(xml) == text


@pytest.mark.parametrize(
    ("equation", "text"),
    [
        ("<f><num>a+b</num><den>2c</den></f>", "(a+b)/(2c)"),
        ("<f><num>1</num><den>2</den></f>x", "(1/2)x"),
        ("<f><num><f><num>a</num><den>b</den></f></num><den>c</den></f>", "(a/b)/c"),
        ("<sSup><e>x</e><sup>2</sup></sSup>y", "x^2 y"),
        ("<sSup><e>3×10</e><sup>-4</sup></sSup>", "3×10^-4"),
        ("<rad><deg>5</deg><e>x</e></rad>", "(x)^(1/5)"),
        ("<nary><sub>0</sub><sup>1</sup><e>x+1</e></nary>", "∫_0^1 (x+1)"),
        ('<d><dPr><begChr val="|"/><endChr val="|"/></dPr><e>x</e></d>', "|x|"),
        ('<d><e><f><fPr><type val="noBar"/></fPr><num>n</num><den>k</den></f></e></d>', "(n; k)"),
        ("<func><fName>sin</fName><e>x</e></func>", "sin(x)"),
        ('<acc><accPr><chr val="\u0305"/></accPr><e>x</e></acc>', "x\u0304"),
        ("<eqArr><e>x=1</e><e>2y=4</e></eqArr>", "x=1; 2y=4"),
    ],
)
def test_a_word_equation_keeps_its_structure(equation, text):
    assert paragraph(omml(equation)) == text


def test_formatting_comes_through_inherited_styles():
    document = docx.Document()
    document.styles.add_style("Greek", WD_STYLE_TYPE.CHARACTER).font.name = "Symbol"
    document.styles.add_style("Unit", WD_STYLE_TYPE.CHARACTER).base_style = document.styles["Greek"]
    document.styles.add_style("Old", WD_STYLE_TYPE.PARAGRAPH).font.strike = True
    document.add_paragraph("5 ").add_run("W", "Unit")
    document.add_paragraph("400", "Old").add_run("650").font.strike = False
    assert text_of(saved(document), "a.docx") == "5 Ω\n\n~~400~~650"


def fill(table):
    table.cell(0, 0).merge(table.cell(1, 0))
    table.cell(1, 1).merge(table.cell(1, 2))
    for (row, column), text in {(0, 0): "A", (0, 1): "1", (0, 2): "2", (1, 1): "3"}.items():
        table.cell(row, column).text = text


def test_merged_cells_are_repeated_in_word_and_powerpoint():
    document, deck = docx.Document(), pptx.Presentation()
    fill(document.add_table(2, 3))
    fill(deck.slides.add_slide(deck.slide_layouts[6]).shapes.add_table(2, 3, 0, 0, 9, 9).table)
    expected = "| A | 1 | 2 |\n| --- | --- | --- |\n| A | 3 | 3 |"
    assert text_of(saved(document), "a.docx") == text_of(saved(deck), "a.pptx") == expected


def test_a_slide_keeps_symbols_struck_text_equations_and_percentages():
    deck = pptx.Presentation()
    data = CategoryChartData(number_format="0%")
    data.categories = ["May"]
    data.add_series("Share", [0.125])
    shapes = deck.slides.add_slide(deck.slide_layouts[6]).shapes
    shapes.add_chart(XL_CHART_TYPE.LINE, 0, 0, 9, 9, data)
    shape = (
        '<mc:AlternateContent xmlns:mc="mc"><mc:Choice><p:sp><p:txBody><a:p>'
        '<a:r><a:rPr strike="sngStrike"/><a:t>4</a:t></a:r>'
        '<a:r><a:rPr><a:sym typeface="Symbol"/></a:rPr><a:t>5 \uf06dg, </a:t></a:r>'
        f'<a14:m xmlns:a14="a14">{omml("<rad><e>x</e></rad>")}</a14:m>'
        "</a:p></p:txBody></p:sp></mc:Choice></mc:AlternateContent></p:spTree>"
    )
    slide = edited(saved(deck), "ppt/slides/slide1.xml", lambda x: x.replace("</p:spTree>", shape))
    assert text_of(slide, "a.pptx").endswith("| Share | 12.5% |\n\n~~4~~5 μg, √(x)")


def test_a_scatter_chart_keeps_both_values_of_each_point():
    deck, data = pptx.Presentation(), XyChartData()
    series = data.add_series("Mice")
    series.add_data_point(0.5, 12)
    series.add_data_point(2, 31)
    shapes = deck.slides.add_slide(deck.slide_layouts[6]).shapes
    shapes.add_chart(XL_CHART_TYPE.XY_SCATTER, 0, 0, 9, 9, data)
    assert "| Mice | 0.5 | 12 |\n| Mice | 2 | 31 |" in text_of(saved(deck), "a.pptx")
