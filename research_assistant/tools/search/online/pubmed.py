"""Search of PubMed, through NCBI's E-utilities: one request for ids, one for the records."""

import json
import re
from typing import Any

from research_assistant.errors import ToolError
from research_assistant.library.exports.fields import expand_pages
from research_assistant.library.terms import strip_operators
from research_assistant.results import Source
from research_assistant.tools.search.online.client import Client
from research_assistant.tools.search.online.plain_text import find_year, parse_xml, text_of
from research_assistant.tools.search.online.query_syntax import PUBMED_TAG, Identifiers, untag
from research_assistant.tools.search.online.service import Service

_OPERATORS = ("and", "or", "not")
"""PubMed obeys these in lower case too, though its guide asks for capitals."""
_RETRACTION = (
    ".//PublicationType[.='Retracted Publication']"
    " | .//CommentsCorrections[@RefType='RetractionIn']"
)
"""A record can link to the notice of its retraction before it has the type."""
_PLAIN_NOT = re.compile(r'("[^"]*"|[\])]\s+[Nn]ot\s(?=.*\[))|(?<![^\s(])[Nn]ot\s+')
"""A `not` that is a word. The group is what stays: a phrase, or a `not` between tagged terms."""


def search(client: Client, query: str, k: int) -> list[Source]:
    """Papers that match the query. Only one with PubMed's field tags keeps its operators."""
    if PUBMED_TAG.search(query):
        return _run_query(client, _PLAIN_NOT.sub(r"\1", query), k)
    words = [word for word in strip_operators(untag(query)).split() if word not in _OPERATORS]
    return _run_query(client, " ".join(words), k) if words else []


def look_up(client: Client, identifiers: Identifiers) -> list[Source]:
    """Papers by their DOIs. PubMed does not know arXiv's ids."""
    terms = [f'"{doi}"[aid]' for doi in identifiers.dois]
    return _run_query(client, " OR ".join(terms), len(terms)) if terms else []


def _run_query(client: Client, term: str, k: int) -> list[Source]:
    reply = _ask(client, "esearch", term=term, retmode="json", retmax=min(k, 100), sort="relevance")
    result = json.loads(reply)["esearchresult"]
    if "ERROR" in result:
        raise ToolError(f"it reported an error ({result['ERROR']})")
    if not (ids := result["idlist"]):
        return []
    records = parse_xml(_ask(client, "efetch", id=",".join(ids), retmode="xml"), "PubmedArticleSet")
    by_id = {text_of(record, ".//PMID"): record for record in records.findall("*")}
    if not (papers := [_parse_paper(pmid, by_id[pmid]) for pmid in ids if pmid in by_id]):
        raise ToolError("it counted matches but sent none; search again")
    return papers


def _ask(client: Client, program: str, **fields: str | int) -> bytes:
    url = f"{client.url}/entrez/eutils/{program}.fcgi"
    fields |= {"db": "pubmed", "tool": "research-assistant"}
    if client.contact:
        fields["email"] = client.contact
    if client.key:
        # httpx logs every URL, so the key travels in a form.
        return client.send("POST", url, data={**fields, "api_key": client.key})
    return client.send("GET", url, params=fields)


def _parse_paper(pmid: str, record: Any) -> Source:
    return Source(
        kind="paper",
        locator=f"https://pubmed.ncbi.nlm.nih.gov/{pmid}/",
        title=text_of(record, ".//ArticleTitle") or text_of(record, ".//BookTitle"),
        text=" ".join(map(_format_section, record.findall(".//Abstract/AbstractText"))),
        authors=tuple(map(_read_name, record.xpath(".//AuthorList[not(@Type='editors')]/Author"))),
        year=find_year(text_of(record, ".//PubDate")),
        venue=text_of(record, ".//Journal/Title") or text_of(record, ".//BookTitle"),
        volume=text_of(record, ".//JournalIssue/Volume"),
        issue=text_of(record, ".//JournalIssue/Issue"),
        pages=expand_pages(text_of(record, ".//Pagination/MedlinePgn")),
        # The references have ids of the same form, deeper down.
        doi=text_of(record, "*/ArticleIdList/ArticleId[@IdType='doi']")
        or text_of(record, ".//ELocationID[@EIdType='doi']"),
        pmid=pmid,
        retracted=bool(record.xpath(_RETRACTION)),
    )


def _format_section(part: Any) -> str:
    return ": ".join(filter(None, [part.get("Label"), text_of(part)]))


def _read_name(author: Any) -> str:
    """A name as "Given Family", unless that would hide where the family name starts."""
    given, family = (
        text_of(author, "ForeName") or text_of(author, "Initials"),
        text_of(author, "LastName"),
    )
    if given and " " in family:
        return f"{family}, {given}"
    return f"{given} {family}".strip() or text_of(author, "CollectiveName")


SERVICE = Service(
    about="PubMed",
    search=search,
    look_up=look_up,
    url="https://eutils.ncbi.nlm.nih.gov",
    interval=0.35,
    key_variable="NCBI_API_KEY",
)
