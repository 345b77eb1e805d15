"""Search of the open web, through Tavily."""

import json

from research_assistant.results import Source
from research_assistant.tools.search.online.client import Client
from research_assistant.tools.search.online.query_syntax import untag
from research_assistant.tools.search.online.service import Service


def search(client: Client, query: str, k: int) -> list[Source]:
    request = {"query": untag(query), "max_results": min(k, 20)}
    body = client.send("POST", f"{client.url}/search", client.bearer, json=request)
    return [
        Source(
            kind="page",
            locator=hit["url"],
            title=hit.get("title") or "",
            text=hit.get("content") or "",
        )
        for hit in json.loads(body)["results"]
    ]


SERVICE = Service(
    about="the web",
    search=search,
    longest_query=400,
    url="https://api.tavily.com",
    interval=0.6,
    key_variable="TAVILY_API_KEY",
    needs_key=True,
)
