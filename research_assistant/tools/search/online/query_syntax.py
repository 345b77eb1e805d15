"""Reading the DOIs, arXiv ids, and arXiv's or PubMed's field tags in a query."""

import re
from dataclasses import dataclass

ARXIV_TERM = re.compile(
    r'(?<![^\s(])(?:ti|au|abs|co|jr|cat|rn|all):(?:"[^"]+"|\w[\w.*-]*)(?![^\s),;])', re.IGNORECASE
)
PUBMED_TAG = re.compile(r"\[1?[a-z][a-z /-]+(?::noexp|:~\d+)?\](?!\w)", re.IGNORECASE)

_MONTH = "(?:0[1-9]|1[0-2])"
_ARXIV_ID = re.compile(
    r"(?:(?:https?://)?(?:\w+\.)?arxiv\.org/(?:abs|pdf|html)/|arxiv:? ?|(?<![^\s(\[\"])"
    r"|(?:\S*doi\.org/|doi:? ?)?10\.48550/arxiv\.)"
    rf"((?:(?:0[7-9]|1[0-4]){_MONTH}\.\d{{4}}|(?:1[5-9]|[2-9]\d){_MONTH}\.\d{{5}}"
    rf"|[a-z-]+(?:\.[a-z]{{2}})?/\d\d{_MONTH}\d{{3}})(?:v\d+)?)(?:\.pdf)?(?!\w)",
    re.IGNORECASE,
)
# Old DOIs hold brackets and semicolons, but none ends as a sentence does.
_DOI = re.compile(r"(?:\S*doi\.org/|doi:? ?)?\b(10\.\d{4,9}/[!#-+\--{}~]*[a-z0-9#])", re.IGNORECASE)
_NEGATED = re.compile(r'\b(?:AND ?)?NOT\s+(?:\([^()]*\)|(?:\w+:)?"[^"]*"|\S+)')


@dataclass(frozen=True)
class Identifiers:
    """The papers that a query names outright."""

    arxiv: tuple[str, ...]
    dois: tuple[str, ...]

    def __bool__(self) -> bool:
        return bool(self.arxiv or self.dois)


def split_identifiers(query: str) -> tuple[Identifiers, str]:
    """The identifiers in a query, and the rest of it."""
    rest = _ARXIV_ID.sub(" ", query)
    found = Identifiers(tuple(_ARXIV_ID.findall(query)), tuple(_DOI.findall(rest)))
    return found, _DOI.sub(" ", rest)


def is_doi(text: str) -> bool:
    return _DOI.fullmatch(text) is not None


def has_tags(query: str) -> bool:
    """Whether the query is written in arXiv's or PubMed's own syntax."""
    return bool(ARXIV_TERM.search(query) or PUBMED_TAG.search(query))


def untag(query: str) -> str:
    """The query for a service that lacks its syntax: no tags, operators or excluded terms."""
    if not has_tags(query):
        return query
    wanted = _NEGATED.sub(" ", PUBMED_TAG.sub("", query))
    wanted = ARXIV_TERM.sub(lambda term: term[0].partition(":")[2].replace("_", " "), wanted)
    return " ".join(re.sub(r"\b(?:AND|OR)\b", " ", wanted).split())
