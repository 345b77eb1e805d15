"""The reader of formats with a tagged line for each field, such as RIS and PubMed's MEDLINE."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from research_assistant.library.bibliography import Problem, Record
from research_assistant.library.exports.fields import make_record, normalise_path, strip_html
from research_assistant.library.exports.names import parse_name

Tags = dict[str, list[str]]

ID_LABEL = "Record id: "
"""What marks the id in a RIS file that we wrote. RIS's own `ID` is the user's citation key."""
_LINE = re.compile(r"(.*)\n?")


@dataclass(frozen=True)
class Format:
    """A tagged format."""

    line: str
    """A pattern for the start of a field's line, whose group is the tag."""
    first: str
    """The tag that starts a record."""
    fields: Mapping[str, str]
    """The tags that may hold each field, the best first."""
    last: str = ""
    """The tag that ends a record, if one must."""
    listed: tuple[str, ...] = ()
    """The tags of which each further line is another value."""


_RIS = Format(
    # In an abstract's further line, "MI - myocardial infarction" is no field.
    r"\s*([A-Z][A-Z0-9])(?:\s\s[-–—]|(?<=TI|T1|AU|AB|PY|DO|ER)\s*[-–—](?=\s|$)|(?<=ER)\s*$)",
    "TY",
    {
        "title": "TI T1 CT TT BT ST",
        "authors": "AU A1",
        "year": "PY Y1 DA",
        "venue": "JF T2 JO JA J2 J1 BT",
        "doi": "DO DI L3 M3",
        "abstract": "AB N2",
        "keywords": "KW",
        "kind": "TY M3 PT",
        "volume": "VL",
        "issue": "IS",
        "pages": "SP C7",
        "last_page": "EP",
        "pmid": "PM",
        "url": "UR LK",
        "publisher": "PB",
        "key": "ID",
    },
    last="ER",
    listed=("AU", "A1", "KW", "L1", "L2", "UR"),
)
_FORMATS = (
    _RIS,
    replace(_RIS, line=r"\s*([A-Z][A-Z0-9])\s*-(?=\s|$)"),  # RIS whose spaces were changed
    Format(
        r"(?=[A-Z ]{4}-|[A-Z]{2,4} ?- )([A-Z]{2,4}) *- ?",
        "PMID",
        {
            "title": "TI BTI TT",
            "authors": "FAU AU CN",
            "year": "DP",
            "venue": "JT TA BTI",
            "doi": "LID AID",
            "abstract": "AB OAB",
            "keywords": "OT MH",
            "kind": "PT",
            "volume": "VI",
            "issue": "IP",
            "pages": "PG",
            "pmid": "PMID",
        },
    ),
    Format(  # Web of Science's plain text
        r"([A-Z][A-Z0-9])(?: |$)",
        "PT",
        {
            "title": "TI",
            "authors": "AF AU CA",
            "year": "PY EA",
            "venue": "SO",
            "doi": "DI",
            "abstract": "AB",
            "keywords": "DE ID",
            "kind": "DT",
            "volume": "VL",
            "issue": "IS",
            "pages": "BP AR",
            "last_page": "EP",
            "pmid": "PM",
        },
        last="ER",
        listed=("AU", "AF", "CA"),
    ),
    Format(  # RefWorks, which CNKI and Wanfang write too
        r"([A-Z][A-Z0-9]|vo)(?: |$)",
        "RT",
        {
            "title": "T1",
            "authors": "A1",
            "year": "YR FD",
            "venue": "JF JO T2",
            "doi": "DO",
            "abstract": "AB",
            "keywords": "K1",
            "kind": "RT",
            "volume": "VO vo",
            "issue": "IS",
            "pages": "SP",
            "last_page": "OP",
            "url": "UL LK",
        },
    ),
    Format(  # EndNote's .enw
        r"(%\S)(?: |$)",
        "%0",
        {
            "title": "%T",
            "authors": "%A",
            "year": "%D %8",
            "venue": "%J %B",
            "doi": "%R",
            "abstract": "%X",
            "keywords": "%K",
            "kind": "%0",
            "volume": "%V",
            "issue": "%N",
            "pages": "%P",
            "url": "%U",
            "key": "%F",
        },
        listed=("%K",),
    ),
    Format(  # NoteExpress
        r"\{(?:Reference )?([\w /]+)\}[:：]",
        "Type",
        {
            **{name: name.title() for name in ("title", "year", "abstract", "keywords")},
            **{name: name.title() for name in ("volume", "issue", "pages")},
            "authors": "Author",
            "venue": "Journal",
            "doi": "DOI",
            "kind": "Type",
            "url": "URL",
        },
    ),
    Format(  # CNKI's own
        r"[A-Za-z]+-([\u3400-\u9fff]+|DOI|ISSN|CN)[:：]",
        "来源库",
        {
            "title": "题名",
            "authors": "作者",
            "year": "年 发表时间",
            "venue": "文献来源",
            "abstract": "摘要",
            "keywords": "关键词",
            "kind": "来源库",
            "doi": "DOI",
            "volume": "卷",
            "issue": "期",
            "pages": "页码",
            "url": "网址",
        },
    ),
)


def find_format(head: str) -> tuple[Format, int] | None:
    """The format of which a text's start has a record, and the line on which that begins."""
    lines = head.split("\n")
    for form in _FORMATS:
        tags = [found and found[1] for found in map(re.compile(form.line).match, lines)]
        needed = form.fields["title"].split() + ["ER", "AU", "AB"] * (form.first == "TY")
        if form.first in tags and any(tag in tags for tag in needed):
            return form, tags.index(form.first)
    return None


def read_tagged(text: str, form: Format) -> Iterator[Record | Problem]:
    fields = {name: tags.split() for name, tags in form.fields.items()}
    place, tags, earlier = "", Tags(), Tags()
    for line, found in _split_records(text, form):
        place, tags, earlier = f"line {line}", found, tags
        if form.last and form.last not in tags:
            yield Problem(place, f"It has no `{form.last}` line, so it may be cut off.")
        elif form.first not in tags:
            yield Problem(place, f"It has no `{form.first}` line, so its start may be missing.")
        yield _make_record(tags, fields, place)
    # PubMed ends each article with its citation.
    if form.first == "PMID" and "SO" in earlier and not tags.keys() & {"SO", "BTI"}:
        yield Problem(place, "It has no `SO` line, so it may be cut off.")


def _split_records(text: str, form: Format) -> Iterator[tuple[int, Tags]]:
    """Each record's first line, and the values of its tags."""
    match, titles = re.compile(form.line).match, form.fields["title"].split()[:2]
    known = {form.first, *" ".join(form.fields.values()).split()}
    start, tag, tags, is_after_gap = 0, "", Tags(), False
    for number, each in enumerate(_LINE.finditer(text), 1):
        line = each[1].lstrip("\ufeff")  # Joined files have one each.
        if found := match(line):
            tag = found[1]
            # A record that lost both its end and the next one's start would swallow that one.
            is_again = is_after_gap and tag in titles and tag in tags
            if is_again or (tag == form.first and not tags.keys().isdisjoint([tag, *titles])):
                yield start, tags
                tags = {}
            if tags or tag in known:
                start, is_after_gap = (start, is_after_gap) if tags else (number, False)
                tags.setdefault(tag, []).append(line[found.end() :].strip())
            if tags and tag == form.last:
                yield start, tags
                tags = {}
        elif not (line := line.strip()):
            is_after_gap = True
        elif tags and tag in form.listed:
            tags[tag].append(line)
        elif tags:
            tags[tag][-1] += f" {line}"
    if tags:
        yield start, tags


def _make_record(tags: Tags, fields: Mapping[str, list[str]], place: str) -> Record:
    values = {}
    for name, names in fields.items():
        given = [texts for tag in names if tag in tags and any(texts := tags[tag])]
        if not given:
            continue
        if name in ("keywords", "kind", "doi", "url"):
            texts = [text for texts in given for text in texts if text and "[pii]" not in text]
            values[name] = "; ".join(dict.fromkeys(texts))
        elif name == "abstract":  # EBSCO adds its copyright notice as a second one.
            values[name] = " ".join(t for t in given[0] if not t.startswith("Copyright of "))
        elif name == "authors":
            values[name] = ";".join(given[0])
        else:
            values[name] = next(filter(None, given[0]))
    attached = list(filter(None, [*tags.get("L1", ()), *tags.get("L2", ())]))
    links = [link for link in attached if re.match(r"(?i)https?:(?!.*\.pdf$)", link)]
    if "TY" in tags:
        values = _read_ris_extras(tags) | values
        values["url"] = " ".join([values.get("url", ""), *links])
    people = map(parse_name, re.split("[;；]", strip_html(values.get("authors", ""))))
    files = (normalise_path(each) for each in attached if each not in links)
    return make_record(values, filter(None, people), place, files)


def _read_ris_extras(tags: Tags) -> dict[str, str]:
    """The ids for which RIS has no tag. An accession number is a PubMed id only in MEDLINE."""
    ids = [text.removeprefix(ID_LABEL) for text in tags.get("U5", ()) if text.startswith(ID_LABEL)]
    values = {"id": ids[0]} if ids else {}
    sources = [text.lower() for tag in ("DB", "DP") for text in tags.get(tag, ())]
    if sources and re.match(r"pubmed|nlm|(ovid )?medline", sources[0]) and "AN" in tags:
        values["pmid"] = tags["AN"][0]
    for text in (*tags.get("C3", ()), *tags.get("C2", ()), *tags.get("AN", ())):
        if found := re.search(r"(?:PUBMED|PMID|MEDLINE):? ?(\d+)", text):
            values["pmid"] = found[1]
    return values
