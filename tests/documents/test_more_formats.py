"""OpenDocument, RTF, EPUB and mail."""

from email.message import EmailMessage

import pytest

from research_assistant.documents import read_bytes
from research_assistant.errors import DocumentError
from tests.documents.archives import text_of, zipped

NAMESPACES = " ".join(
    f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
    for name in ("office", "text", "table", "style", "draw", "xlink", "form")
)
STYLES = "".join(
    f'<style:style style:name="{name}"><style:text-properties {setting}/></style:style>'
    for name, setting in {
        "up": 'style:text-position="super 58%"',
        "old": 'style:text-line-through-style="solid"',
        "greek": 'style:font-name="Symbol"',
        "unseen": 'text:display="none"',
    }.items()
)


def opendocument(body, kind="text", **parts):
    content = f"""<office:document-content {NAMESPACES}><office:automatic-styles>{STYLES}
    <style:style style:name="T1" style:parent-style-name="up"/></office:automatic-styles>
    <office:body><office:{kind}>{body}</office:{kind}></office:body></office:document-content>"""
    media_type = f"application/vnd.oasis.opendocument.{kind}"
    return zipped({"mimetype": media_type, "content.xml": content, **parts})


def span(style, text):
    return f'<text:span text:style-name="{style}">{text}</text:span>'


def cell(text, settings=""):
    return f"<table:table-cell {settings}><text:p>{text}</text:p></table:table-cell>"


def table(*rows):
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    rest = '<table:table-row table:number-rows-repeated="1048000"><table:table-cell'
    rest += ' table:number-columns-repeated="1024"/></table:table-row>'
    return f'<table:table table:name="A">{body}{rest}</table:table>'


def test_odt_keeps_marks_equations_notes_and_merged_cells():
    body = f"""<text:tracked-changes><text:p>deleted</text:p></text:tracked-changes>
    <office:forms><form:form><form:checkbox form:id="c" form:current-state="checked"
    form:label="Yes"/></form:form></office:forms><text:h>Doses</text:h>
    <text:p>{span("old", 4)}10{span("T1", 3)}<text:s
    />{span("greek", "m")}g{span("unseen", 9)}<text:note
    ><text:note-citation>1</text:note-citation><text:note-body><text:p>Daily.</text:p>
    </text:note-body></text:note></text:p>
    <text:p><draw:control draw:control="c"/><draw:frame><draw:object xlink:href="./Object 1"
    /></draw:frame></text:p>"""
    body += table(
        cell("A", 'table:number-rows-spanned="2"') + cell(1),
        "<table:covered-table-cell/>" + cell(2),
    )
    formula = {"Object 1/content.xml": "<math><msqrt><mi>x</mi></msqrt></math>"}
    assert text_of(opendocument(body, **formula), "a.odt") == (
        "# Doses\n\n~~4~~10^3 μg[f1]\n\n☑ Yes √(x)\n\n"
        "| A | 1 |\n| --- | --- |\n| A | 2 |\n\n[f1] Daily."
    )


def test_ods_keeps_formats_and_digits():
    def number(shown, kind, value, more=""):
        return cell(shown, f'office:value-type="{kind}" office:value="{value}" {more}')

    row = number("0%", "percentage", 0.004) + number(
        "1.200 €", "currency", 1200.5, 'office:currency="EUR"'
    )
    row += number("007", "float", 7) + number("1,2", "float", 1.234) + number("5 mg", "float", 5.2)
    data = opendocument(table(row + cell(f"10{span('up', 6)}")), "spreadsheet")
    assert text_of(data, "a.ods") == (
        "Sheet: A\n0.4%,1200.5 EUR,007,1.234,5 mg (stored as 5.2),10^6\n"
    )


def test_a_comment_is_no_part_of_an_ods_cell():
    comment = "<office:annotation><text:p>Check it.</text:p></office:annotation>"
    row = f"<table:table-cell>{comment}<text:p>Oslo</text:p></table:table-cell>"
    assert text_of(opendocument(table(row), "spreadsheet"), "a.ods") == "Sheet: A\nOslo\n"


FONTS = r"{\fonttbl{\f0 Arial;}{\f1\fcharset2{\*\panose 05}Symbol;}{\f2\fcharset134 SimSun;}}"


@pytest.mark.parametrize(
    ("rtf", "text"),
    [
        (r"10{\super -}{\super 3} 10\up6 4\up0  H\sub\up0 2\nosupersub O", "10^-3 10^4 H_2O"),
        (r"5 {\f1 m}g {\f1\u-3987\'6d}l", "5 μg μl"),
        (r"{\f2\'c2\'db\'ce\'c4} \u8364? \uc2\u20013\'d6\'d0!\uc0\u-10179\u-8704", "论文 € 中!😀"),
        (r"{\strike 4}6{\v 9}{\deleted 8}{\*\unknown 7}{\pict\bin2 }}}\{", "~~4~~6{"),
        (r'{\field{\*\fldinst SYMBOL 177 \\f "Symbol"}{\fldrslt}}', "±"),
        (r"{\field{\*\fldinst HYPERLINK x}{\fldrslt site}}", "site"),
        (r"{\field{\*\fldinst{FORMCHECKBOX {\*\formfield{\fftype1\ffres25\ffdefres1}}}}}", "☑"),
        (r"250{\super\chftn}{\footnote\chftn Daily.}", "250[f1]\n\n[f1] Daily."),
        (r"{\mmath{\*\moMath{\md{\mdPr{\mbegChr [}{\mendChr ]}}{\me{\mf{\mnum{\f0{\mr\msty2 a+b}}}"
         r"{\mden{\mr 2}}}}}}{\mmathPict{\pict 00}}}", "[(a+b)/2]"),
        (r"\trowd\clvmgf\cellx100\cellx200\cellx300\intbl A\cell 1\cell 2\cell\row"
         r"\trowd\clvmrg\cellx100\cellx300\intbl\cell 3\par 4\cell\row\pard End\par",
         "| A | 1 | 2 |\n| --- | --- | --- |\n| A | 3 4 | 3 4 |\n\nEnd"),
    ],
)  # fmt: skip
def test_rtf_text_keeps_its_meaning(rtf, text):
    assert text_of(rf"{{\rtf1\ansi\deff0{FONTS}{rtf}}}", "a.doc") == text


def epub(**parts):
    package = """<package xmlns:dc="dc" xmlns:opf="opf"><metadata><dc:title>Bees</dc:title>
    <dc:creator>Okoro, Ada</dc:creator><dc:creator opf:role="trl">Ivo Tanabe</dc:creator>
    <dc:date>0101-01-01</dc:date><dc:identifier>urn:doi:10.1234/b</dc:identifier></metadata>
    <manifest><item id="b" href="b.xhtml"/><item id="a" href="a%201.xhtml"/></manifest>
    <spine><itemref idref="a"/><itemref idref="b"/></spine></package>"""
    return zipped(
        {
            "mimetype": "application/epub+zip",
            "META-INF/container.xml": '<container><rootfile full-path="o/p.opf"/></container>',
            "o/p.opf": package,
            "o/s.css": "span.x { vertical-align: super }",
            "o/a 1.xhtml": '<html><head><title/><link href="s.css"/></head><body>'
            '<p>10<span class="x">3</span></p></body></html>',
            "o/b.xhtml": "<html><body><aside>A note.</aside></body></html>",
            **parts,
        }
    )


def test_an_epub_is_read_in_order_with_its_styles_and_metadata():
    book = read_bytes(epub(), "a.epub")
    assert book.pages[0].text == "10^3\n\nA note."
    assert (book.title, book.authors, book.year, book.doi) == (
        "Bees", ("Ada Okoro",), None, "10.1234/b",
    )  # fmt: skip


def test_mail_gives_its_richest_body_and_names_attachments():
    inner, message = EmailMessage(), EmailMessage()
    inner["Subject"] = "Earlier"
    inner.set_content("Größe: 20 €", charset="iso-8859-15", cte="quoted-printable")
    message["Subject"] = "Zürich"
    message.set_content("103")
    message.add_alternative("<p>10<sup>3</sup></p>", subtype="html")
    message.add_attachment(b"x", "application", "pdf", filename="plän.pdf")
    message.add_attachment(inner)
    assert text_of(bytes(message), "a.eml") == (
        "Subject: Zürich\n\n10^3\n\n[attachment not read: plän.pdf]\n\n"
        "Attached message:\nSubject: Earlier\n\nGröße: 20 €"
    )
    assert "damaged" in read_bytes(bytes(message)[:-60], "a.eml").note


LOCKED = '<m><encryption-data/><CipherReference URI="o/b.xhtml"/></m>'


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.odt", opendocument("", **{"META-INF/manifest.xml": LOCKED}), "encrypted"),
        ("a.odt", opendocument("<text:p>"), "damaged"),
        (
            "a.ods",
            opendocument(table(cell(1, 'table:number-columns-repeated="99999999"'))),
            "limit",
        ),
        ("a.epub", epub(**{"META-INF/encryption.xml": LOCKED}), "DRM"),
        ("a.epub", epub()[:200], "damaged"),
        ("a.rtf", rb"{\rtf1 The cost was 4", "damaged"),
        ("a.rtf", b"Plain words", "not a real"),
        ("a.eml", b"Content-Type: multipart/encrypted\n\nx", "encrypted"),
        ("a.eml", b"", "no mail headers"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_is_explained(name, data, cause):
    with pytest.raises(DocumentError, match=f"{name}.*{cause}"):
        read_bytes(data, name)
