import pytest

from research_assistant.documents import can_read, read_bytes, read_document
from research_assistant.errors import DocumentError


def text_of(data, name="page.html", **options):
    return read_bytes(data, name, **options).pages[0].text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *[("a,b\n论文,1", e) for e in ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"]],
        ("你好", "gbk"),
        ("姓名,年龄\n张三,28", "gbk"),
        ("這是一篇關於語言模型的論文。", "big5"),
        ("これは言語モデルの論文です。", "shift_jis"),
        ("これは言語モデルの論文です。", "euc_jp"),
        ("언어 모델에 관한 논문입니다", "euc_kr"),
        ("Müller’s café costs €5 at 20°C", "cp1252"),
        ("Größe", "cp1252"),
        ("hakkında", "cp1254"),
        ("Who?\x0cWhy?", "ascii"),
        ("as in~{ab~} and +AGE-", "ascii"),
        ("", "utf-8"),
    ],
)
def test_text_is_read_in_the_encodings_that_people_have(text, encoding):
    assert text_of(text.encode(encoding), "note.txt") == text


@pytest.mark.parametrize("declared", ["iso-8859-1", "utf-8", "gb2312", "no-such-charset"])
@pytest.mark.parametrize("real", ["utf-8", "gbk"])
def test_a_wrong_declared_charset_does_not_garble(declared, real):
    page = f'<meta charset="{declared}"><p>检索增强生成的方法</p>'
    assert text_of(page.encode(real), charset=declared) == "检索增强生成的方法"


@pytest.mark.parametrize("padding", ["", "<p>The trial went on for a further week.</p>" * 20])
def test_html_keeps_exponents_tables_and_links_without_a_closed_head(padding):
    page = f"""<html><head><title>Doses</title><script>track()</script><main>
    <p>We gave 10<sup>3</sup> units, as <a href="/plan">the plan</a> says.</p>{padding}
    <table><tr><th>Arm</th><th>Size</th></tr><tr><td>Placebo</td><td>41</td></tr></table></main>"""
    document = read_bytes(page.encode(), "page.html", url="https://lab.test/a")
    text = document.pages[0].text
    assert document.title == "Doses"
    assert "10^3 units" in text
    assert "[the plan](https://lab.test/plan)" in text
    assert "| Placebo | 41 |" in text
    assert "track" not in text


@pytest.mark.parametrize(
    ("data", "cause"), [(bytes(range(256)) * 4, "binary"), (b"SQLite format 3\0", "database")]
)
def test_what_is_not_text_is_named(data, cause):
    with pytest.raises(DocumentError, match=f"a.txt.*{cause}"):
        read_bytes(data, "a.txt")


def test_a_missing_file_is_named(folder):
    with pytest.raises(DocumentError, match=r"gone\.md"):
        read_document(folder / "gone.md")


def test_markdown_is_titled_by_its_opening_heading():
    assert read_bytes(b"# Bees\r\n\r\nThey dance.", "a.md").title == "Bees"


def test_formats_are_known_by_suffix():
    assert can_read("notes/A.MD")
    assert not can_read("research.db")


def test_a_letter_far_into_a_file_decides_its_encoding():
    text = "a line of plain words\n" * 15_000 + "论文"
    assert text_of(text.encode(), "note.txt") == text


@pytest.mark.parametrize(
    ("text", "real", "declared"),
    [
        ("20°C, 5 µg", "cp1252", "windows-1252"),
        ("да", "koi8-r", "koi8-r"),
        ("论文", "utf-16", "gbk"),
        ("a,b and 论文", "utf-16-le", "utf-16le"),
        ("论文", "utf-8-sig", "utf-8"),
    ],
)
def test_a_declared_charset_settles_a_short_text(text, real, declared):
    assert text_of(text.encode(real), "note.txt", charset=declared) == text


@pytest.mark.parametrize("declared", ["ISO-8859-1", "windows-1252"])
def test_xml_is_read_in_its_declared_encoding(declared):
    text = f'<?xml version="1.0" encoding="{declared}"?><p>Müller’s café costs €5</p>'
    assert text_of(text.encode("cp1252"), "a.xml") == text
