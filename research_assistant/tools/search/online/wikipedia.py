"""Wikipedia: the Chinese one for a Chinese query, otherwise the English one."""

import json
from urllib.parse import quote

from research_assistant.errors import ToolError
from research_assistant.results import Source
from research_assistant.tools.search.online.client import Client
from research_assistant.tools.search.online.markup import without_tags
from research_assistant.tools.search.online.service import Service
from research_assistant.tools.search.words import is_chinese, plain


def search(client: Client, query: str, k: int) -> list[Source]:
    site = client.url.replace("{lang}", "zh" if is_chinese(query) else "en")
    params = {"action": "query", "list": "search", "format": "json", "srsearch": plain(query)}
    body = client.send("GET", f"{site}/w/api.php", params={**params, "srlimit": min(k, 100)})
    reply = json.loads(body)
    if error := reply.get("error"):
        state = "is throttled" if error["code"] == "ratelimited" else "reported an error"
        raise ToolError(f"it {state} ({error.get('info') or error['code']})")
    return [
        Source(
            kind="page",
            locator=f"{site}/wiki/{quote(hit['title'].replace(' ', '_'))}",
            title=hit["title"],
            text=without_tags(hit.get("snippet", "")),
            venue="Wikipedia",
        )
        for hit in reply["query"]["search"]
    ]


SERVICE = Service(
    about="Wikipedia",
    search=search,
    url="https://{lang}.wikipedia.org",
    languages=("en", "zh"),
    interval=0.3,
)
