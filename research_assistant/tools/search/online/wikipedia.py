"""Search of Wikipedia: the Chinese one for a Chinese query, otherwise the English one."""

import json
from urllib.parse import quote

from research_assistant.errors import ToolError
from research_assistant.library.terms import (
    find_key_words,
    is_chinese,
    join_within,
    segment_chinese,
    strip_operators,
)
from research_assistant.results import Source
from research_assistant.tools.search.online.client import Client
from research_assistant.tools.search.online.plain_text import strip_tags
from research_assistant.tools.search.online.query_syntax import split_identifiers, untag
from research_assistant.tools.search.online.service import Service

_LONGEST_QUERY = 300
_MOST_WORDS_IN_A_NAME = 3


def search(client: Client, query: str, k: int) -> list[Source]:
    """Articles with all of the key words or, failing that, with some."""
    chinese = is_chinese(query)
    site = client.url.replace("{lang}", "zh" if chinese else "en")
    identifiers, rest = split_identifiers(untag(query))
    words = [f'"{each}"' for each in (*identifiers.arxiv, *identifiers.dois)]
    words += find_key_words(segment_chinese(rest)) if chinese else _pick_words(rest)
    pages = _ask(client, site, join_within(_LONGEST_QUERY, words), k)
    if pages or len(words) < 2:
        return pages
    return _ask(client, site, join_within(_LONGEST_QUERY, words, " OR "), k)


def _pick_words(query: str) -> list[str]:
    """The key words, and the small ones that belong to a name such as "World War I"."""
    words = strip_operators(query).split()
    if len(words) <= _MOST_WORDS_IN_A_NAME:
        return words
    names = strip_operators(" ".join(filter(str.istitle, query.split()[1:]))).split()
    kept = {*find_key_words(query), *names}
    return [word for word in dict.fromkeys(words) if word in kept]


def _ask(client: Client, site: str, expression: str, k: int) -> list[Source]:
    params = {"action": "query", "list": "search", "format": "json", "srsearch": expression}
    body = client.send("GET", f"{site}/w/api.php", params={**params, "srlimit": min(k, 100)})
    reply = json.loads(body)
    if error := reply.get("error"):
        said = error.get("info") or error["code"]
        if error["code"] == "ratelimited":
            raise ToolError(f"it is throttled ({said}){client.advice}")
        raise ToolError(f"it reported an error ({said})")
    return [
        Source(
            kind="page",
            locator=f"{site}/wiki/{quote(hit['title'].replace(' ', '_'))}",
            title=hit["title"],
            text=strip_tags(hit.get("snippet", "")),
            venue="Wikipedia",
        )
        for hit in reply["query"]["search"]
    ]


SERVICE = Service(
    about="Wikipedia",
    search=search,
    longest_query=_LONGEST_QUERY,
    url="https://{lang}.wikipedia.org",
    languages=("en", "zh"),
    interval=0.3,
    slowdown_without_contact=20,
)
