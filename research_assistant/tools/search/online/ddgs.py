"""Search of the open web with no key, through the `ddgs` package."""

from research_assistant.deadline import Deadline
from research_assistant.errors import ToolError
from research_assistant.results import Source
from research_assistant.tools.search.online.client import REQUEST_SECONDS, Client
from research_assistant.tools.search.online.query_syntax import untag
from research_assistant.tools.search.online.service import Service


def search(client: Client, query: str, k: int) -> list[Source]:
    from ddgs import DDGS
    from ddgs.exceptions import DDGSException, TimeoutException

    with client.limiter.slot():
        seconds = max(1, int(min(REQUEST_SECONDS, Deadline.current().remaining)))
        try:
            hits = DDGS(timeout=seconds).text(untag(query), max_results=min(k, 20))
        except TimeoutException:
            raise ToolError("it did not answer in time") from None
        except DDGSException as error:
            # ddgs raises the same error for a refusal as for a query with no match.
            raise ToolError(
                "it was blocked or had no match, and cannot tell which; try other words"
            ) from error
    return [
        Source(kind="page", locator=hit["href"], title=hit["title"], text=hit["body"])
        for hit in hits
    ]


SERVICE = Service(about="the web", search=search, interval=1.0, connections=1, needs_module="ddgs")
