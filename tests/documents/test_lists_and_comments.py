"""List numbers and comments, in Word and OpenDocument."""

import docx

from tests.documents.archives import edited, text_of
from tests.documents.samples import saved
from tests.documents.test_more_formats import NAMESPACES, opendocument

LEVELS = "".join(
    f'<w:lvl w:ilvl="{n}"><w:start w:val="1"/><w:numFmt w:val="{kind}"/>'
    f'<w:lvlText w:val="{label}"/></w:lvl>'
    for n, (kind, label) in enumerate(
        [("decimal", "%1."), ("lowerLetter", "%1%2)"), ("upperRoman", "(%3)"), ("bullet", "o")]
    )
)
LISTS = f"""<w:abstractNum w:abstractNumId="70">{LEVELS}</w:abstractNum>
<w:num w:numId="71"><w:abstractNumId w:val="70"/></w:num>
<w:num w:numId="72"><w:abstractNumId w:val="70"/></w:num>
<w:num w:numId="73"><w:abstractNumId w:val="70"/>
<w:lvlOverride w:ilvl="0"><w:startOverride w:val="9"/></w:lvlOverride></w:num></w:numbering>"""


def item(text, depth=0, name=71, mark=""):
    return (
        f'<w:p><w:pPr><w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="{name}"/></w:numPr>'
        f"<w:rPr>{mark}</w:rPr></w:pPr><w:r><w:t>{text}</w:t></w:r></w:p>"
    )


def test_word_numbers_the_paragraphs_of_a_list_style():
    document = docx.Document()
    for text in ("Age over 18", "Signed consent", "No prior surgery"):
        document.add_paragraph(text, "List Number")
    document.add_paragraph("Bring a pen", "List Bullet")
    assert text_of(saved(document), "a.docx").split("\n\n") == [
        *["1. Age over 18", "2. Signed consent", "3. No prior surgery", "- Bring a pen"]
    ]


def test_word_lists_nest_continue_and_restart():
    body = item("a") + item("b", 1) + item("c", 1) + item("d", 2) + item("e", 3)
    body += item("", mark="<w:del/>") + item("f", name=0) + item("g", name=72) + item("h", 1)
    body += item("i", name=73) + item("j", name=73)
    data = saved(docx.Document())
    data = edited(data, "word/numbering.xml", lambda x: x.replace("</w:numbering>", LISTS))
    data = edited(data, "word/document.xml", lambda x: x.replace("<w:body>", f"<w:body>{body}"))
    assert text_of(data, "a.docx").split("\n\n") == [
        *["1. a", "1a) b", "1b) c", "(I) d", "- e", "f", "2. g", "2a) h", "9. i", "10. j"]
    ]


def test_a_word_comment_is_tied_to_its_text():
    document = docx.Document()
    document.add_comment(document.add_paragraph("It took ").add_run("12 weeks"), "It is 14.")
    document.add_paragraph("The dose was 12 mg.")
    assert text_of(saved(document), "a.docx") == (
        "It took 12 weeks[c0]\n\nThe dose was 12 mg.\n\nComments:\n[c0] On “12 weeks”: It is 14."
    )


def test_opendocument_numbers_lists_and_headings():
    def listed(*items, settings=""):
        body = "".join(f"<text:list-item>{each}</text:list-item>" for each in items)
        return f"<text:list {settings}>{body}</text:list>"

    styles = f"""<office:document-styles {NAMESPACES}><office:styles><text:outline-style>
    <text:outline-level-style text:level="1" style:num-format="I"/>
    <text:outline-level-style text:level="2" style:num-format=""/></text:outline-style>
    <text:list-style style:name="L">
    <text:list-level-style-number text:level="1" style:num-format="1" style:num-suffix="."/>
    <text:list-level-style-number text:level="2" style:num-format="a" text:display-levels="2"/>
    </text:list-style></office:styles></office:document-styles>"""
    a, b, c, d, e, f = (f"<text:p>{letter}</text:p>" for letter in "abcdef")
    style = 'text:style-name="L"'
    body = '<text:h>Aims</text:h><text:h text:outline-level="2">All</text:h>'
    body += listed(a + b + listed(c), settings=style)
    body += listed(d, settings=f'{style} text:continue-numbering="true"')
    body += listed(e, settings=style) + listed(f)
    assert text_of(opendocument(body, **{"styles.xml": styles}), "a.odt").split("\n\n") == [
        *["# I Aims", "## All", "1. a", "b", "1.a c", "2. d", "1. e", "- f"]
    ]


def test_an_opendocument_comment_is_tied_to_its_text():
    body = """<text:p>It took <office:annotation office:name="n"><text:p>It is 14.</text:p>
    </office:annotation>12 weeks<office:annotation-end office:name="n"/> in all.</text:p>"""
    assert text_of(opendocument(body), "a.odt") == (
        "It took [c1]12 weeks in all.\n\n[c1] On “12 weeks”: It is 14."
    )
