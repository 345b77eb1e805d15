"""Bytes as text: tables with few letters, labels, and stray bytes."""

import pytest

from research_assistant.documents import read_bytes
from research_assistant.errors import DocumentError
from tests.documents.archives import text_of

ROWS = "".join(f"S{n},{n * 3 % 17}\n" for n in range(200))
NOTES = "Plain English notes on the study. " * 60


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *[
            (f"site,{name}\n{ROWS}", "cp1252")
            for name in [
                "lead (µg/L)",
                "temp (°C)",
                "area (m²)",
                "cost (£)",
                "durée",
                "‰",
                "Tromsø",
            ]
        ],
        ("arm,mean\n" + "".join(f"A{n},{n}.1±0.{n % 10}\n" for n in range(200)), "cp1252"),
        (f"编号,浓度\n{ROWS}", "gbk"),
        (f"編號,濃度\n{ROWS}", "big5"),
        (f"site,µg\n{ROWS}", "utf-16-le"),
        (f"site,n\n{ROWS}\x1a", "ascii"),
    ],
    ids=lambda value: value[:14],
)
def test_a_table_of_numbers_keeps_its_few_other_characters(text, encoding):
    assert text_of(text.encode(encoding), "a.txt") == text


@pytest.mark.parametrize(
    "text",
    [f"{NOTES}Kept at −80 °C.", f"{NOTES}5 µg", "蜜蜂会跳舞，今天天气很好。" * 30, "Größe " * 30],
    ids=["signs", "one sign", "Chinese", "German"],
)
def test_a_stray_byte_in_utf8_is_named(text):
    with pytest.raises(DocumentError, match=r"a\.txt.*line 2 has a byte \(0x92\).*UTF-8"):
        read_bytes(text.encode() + b"\nit\x92s", "a.txt")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Это статья о языковых моделях и о том, как они отвечают на вопросы.", "cp1251"),
        ("Αυτή είναι μια μελέτη για τα μοντέλα", "cp1253"),
        ("Badanie zostało zakończone, a wyniki można znaleźć w załączniku.", "cp1250"),
    ],
)
def test_an_encoding_that_is_never_guessed_is_named(text, encoding):
    with pytest.raises(DocumentError, match=r"save .* as UTF-8"):
        read_bytes(text.encode(encoding), "a.txt")


def test_a_stray_byte_costs_a_web_page_one_character():
    page = read_bytes("<p>Kept at −80 °C, ".encode() + b"it\x92s said.", "a.html")
    assert page.pages[0].text == "Kept at −80 °C, it\ufffds said."
    assert "could not be decoded" in page.note


@pytest.mark.parametrize(
    ("text", "label", "encoding"),
    [
        ("következő", "windows-1250", "cp1250"),
        ("Zażółć gęślą", "ISO-8859-2", "iso8859-2"),
        ("ภาษา", "tis-620", "cp874"),
        ("髙橋", "Shift_JIS", "cp932"),
        ("朱镕基", "gb2312", "gbk"),
    ],
)
def test_a_label_admits_an_encoding_that_is_never_guessed(text, label, encoding):
    assert read_bytes(text.encode(encoding), "a.txt", charset=label).pages[0].text == text
    assert text_of(f'<meta charset="{label}"><p>{text}'.encode(encoding), "a.html") == text
    xml = f'<?xml version="1.0" encoding="{label}"?><p>{text}</p>'
    assert text_of(xml.encode(encoding), "a.xml") == xml
