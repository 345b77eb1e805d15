"""How faithfully and how fast PDFs are read, against the publishers' own records.

python -m benchmarks.papers FOLDER    (FOLDER holds papers.jsonl and the PDFs)
"""

import json
import re
import sys
import time
import unicodedata
from collections import Counter
from pathlib import Path

import pypdfium2

from research_assistant.documents import Document, read_bytes

MIN_SENTENCE_WORDS = 8


def folded(text: str) -> str:
    decomposed = unicodedata.normalize("NFKD", text).casefold()
    return "".join(each for each in decomposed if not unicodedata.combining(each))


def squashed(text: str) -> str:
    return "".join(filter(str.isalnum, folded(text)))


def words(text: str) -> str:
    """The words alone: hyphens, digits and punctuation are ignored, but spaces count."""
    unbroken = re.sub("[-\u2010\u2011\xad\ufffe]", "", folded(text))
    return " ".join(re.findall(r"[^\W\d_]+", unbroken))


def numbers(text: str) -> str:
    """The numbers alone, so that two that were fused or one that was split no longer match."""
    return " ".join(["", *re.findall(r"\d+(?:\.\d+)?", text), ""])


def bare_text(data: bytes) -> str:
    with pypdfium2.PdfDocument(data) as pdf:
        return "\n".join(page.get_textpage().get_text_range() for page in pdf)


def identity(document: Document, record: dict) -> dict[str, tuple[object, bool]]:
    """Each field's value, and whether it is right."""
    names = [
        squashed(each.get("literal") or f"{each.get('given', '')} {each['family']}")
        for each in record["authors"]
    ]
    found = [squashed(name) for name in document.authors]
    is_partial = found[-1:] == ["others"] and found[:-1] == names[: len(found) - 1] != names
    titles = (record["title"], f"{record['title']} {record['subtitle'] or ''}")
    return {
        "DOI": (document.doi, document.doi.lower() == record["doi"].lower()),
        "Title": (document.title, squashed(document.title) in map(squashed, titles)),
        "First author": (document.authors[:1], found[:1] == names[:1]),
        "Author list": (document.authors, found == names or is_partial),
        "Year": (document.year, document.year in record["years"]),
        "Venue": (document.venue, abbreviates(document.venue, record["journal"])),
    }


def abbreviates(short: str, full: str) -> bool:
    """Whether each word begins the same word of the journal's name, as in "Behav Ecol"."""
    a, b = ([w for w in words(t).split() if w not in ("of", "and", "in")] for t in (short, full))
    return len(a) == len(b) and all(map(str.startswith, b, a))


def whole(text: str, record: dict) -> Counter[str]:
    """How many of the record's sentences and table rows are in the text, unbroken and in order."""
    parts = (re.split(r"(?<=[.?!]) (?=[A-Z])", paragraph) for paragraph in record["paragraphs"])
    sentences = [words(each) for part in parts for each in part]
    sentences = [each for each in sentences if len(each.split()) >= MIN_SENTENCE_WORDS]
    rows = [row for table in record["tables"] for row in table["rows"]]
    figures = [each for row in rows if len((each := numbers(" ".join(row))).split()) > 1]
    rows = [squashed("".join(row)) for row in rows if sum(map(bool, row)) > 1]
    prose, letters, digits = words(text), squashed(text), numbers(text)
    lines = "\n".join(map(squashed, text.splitlines()))
    return Counter(
        sentences=len(sentences),
        whole_sentences=sum(each in prose for each in sentences),
        rows=len(rows),
        whole_rows=sum(row in letters for row in rows),
        numeric_rows=len(figures),
        exact_rows=sum(each in digits for each in figures),
        one_line_rows=sum(row in lines for row in rows),
    )


def main(folder: Path) -> None:
    records = [json.loads(line) for line in (folder / "papers.jsonl").read_bytes().splitlines()]
    files = [next(folder.rglob(Path(record["file"]).name)).read_bytes() for record in records]
    read_bytes(files[0], "first.pdf")  # Imports are not part of the time.
    marks: dict[str, Counter[str]] = {}
    ours, bare, seconds, pictures = Counter(), Counter(), Counter(), Counter()
    for record, data in zip(records, files, strict=True):
        start = time.process_time()
        text = bare_text(data)
        middle = time.process_time()
        document = read_bytes(data, record["file"])
        seconds.update(bare=middle - start, ours=time.process_time() - middle)
        pictures.update(each.is_table for page in document.pages for each in page.pictures)
        bare += whole(text, record)
        ours += whole("\n".join(page.text for page in document.pages), record)
        for field, (value, is_right) in identity(document, record).items():
            mark = "right" if is_right else "wrong" if value else "empty"
            marks.setdefault(field, Counter())[mark] += 1
            if mark == "wrong":
                print(f"{record['file']}: {field} is wrong: {value}")
    for field, count in marks.items():
        print(f"{field}: {count['right']} right, {count['wrong']} wrong, {count['empty']} empty")
    for name, count in (("This reader", ours), ("Bare pypdfium2", bare)):
        print(
            f"{name}: {count['whole_sentences'] / count['sentences']:.1%} of "
            f"{count['sentences']} sentences whole; {count['whole_rows']} of {count['rows']} "
            f"table rows in order, {count['one_line_rows']} on one line; "
            f"{count['exact_rows']} of {count['numeric_rows']} rows with exactly their numbers"
        )
    print(f"Pictures named, not read: {pictures[True]} tables and {pictures[False]} figures")
    print(
        f"Processor time: {seconds['ours']:.2f} s, against {seconds['bare']:.2f} s for bare "
        f"pypdfium2 ({seconds['ours'] / seconds['bare']:.1f} times)"
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
