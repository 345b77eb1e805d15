from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever

from research_assistant.cli.diagnosis import _search
from research_assistant.deadline import Deadline
from research_assistant.errors import ToolError
from research_assistant.events import ignore
from research_assistant.results import Source
from research_assistant.runtime.resources import Resources
from research_assistant.settings import Settings
from research_assistant.tools.search import searcher as searching
from research_assistant.tools.search.merging import merge
from research_assistant.tools.search.online import client
from research_assistant.tools.search.online.client import RateLimiter
from research_assistant.tools.search.tool import SearchTool
from tests.tools.search.services import EMPTY


class Shelf(BaseRetriever):
    def _get_relevant_documents(self, query, *, run_manager):
        if query == "broken":
            raise RuntimeError("hush-hush was refused")
        metadata = {"source": "bees.pdf", "Title": "Bees", "year": 2020}
        return [Document(text, metadata=metadata) for text in "ab"] + [Document("c"), Document("d")]


def source(locator, kind="paper", **fields):
    return Source(kind=kind, locator=locator, **{"text": "Text.", **fields})


def test_one_paper_from_three_services_comes_first_and_once(using):
    first, *rest = using("wikipedia", "arxiv", "openalex", "pubmed").search("bees")
    assert first.title == "How Bees Dance"
    assert [each.title for each in rest] == ["Waggle dance", "", "Hives"]


def test_a_title_joins_copies_but_not_namesakes():
    preprint = source("a", title="Bees: A Study", doi="10.48550/arXiv.1", text="")
    published = source("b", title="bees - a study.", doi="10.1/b", year=2020)
    assert merge([[preprint], [published]]) == [published]
    assert len(merge([[source(doi, title="Editorial", doi=doi)] for doi in "ab"])) == 2
    assert len(merge([[source(name, "file", title="Notes") for name in "ab"]])) == 2


def test_the_same_query_is_sent_once(using, services):
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(using("arxiv").search, ["bees", " bees"] * 4, range(1, 9)))
    assert len(services.requests) == 1


@pytest.mark.parametrize("limiter", [RateLimiter(600, 2), RateLimiter(0, 1)])
def test_a_request_waits_for_the_interval_and_for_a_connection(limiter):
    late = pytest.raises(ToolError, match="rate limit")
    with limiter.slot(), Deadline(0.05).apply(), late, limiter.slot():
        pass


def test_a_failed_service_is_named_beside_the_results(using, services, reports):
    services.reply("arxiv", status=500, times=2)
    assert using().search("bees")[0].title == "Waggle dance"
    assert reports[0].text == "arxiv was not searched: it is down (HTTP 500)."


def test_a_silent_service_does_not_hold_up_the_rest(using, services, monkeypatch):
    monkeypatch.setattr(searching, "GRACE_SECONDS", 0)
    services.silent.add("arxiv")
    searcher = using()
    found = searcher.find("bees")
    assert found.sources[0].title == "Waggle dance"
    assert found.gaps == ("arxiv was not searched: it did not answer in time.",)


def test_a_silent_service_is_rested(using, services, monkeypatch):
    monkeypatch.setattr(client, "REQUEST_SECONDS", 0.05)
    services.silent.add("arxiv")
    for cause in ("in time", "asked again in"):
        with pytest.raises(ToolError, match=cause):
            using("arxiv").search("bees")


def test_the_deadline_ends_a_search(using, services):
    services.silent.add("arxiv")
    with Deadline(0.1).apply(), pytest.raises(ToolError, match="time"):
        using("arxiv").search("bees")


def test_the_tool_says_what_it_searches_and_what_it_could_not(using, services, context):
    tool = SearchTool(context=context, searcher=using())
    assert tool.description == "Search arXiv, Wikipedia by key words."
    assert "Ada Ito; 2021; arXiv\nBees waggle." in tool.invoke({"query": "bees"})
    services.reply("arxiv", status=500, times=2)
    services.reply("wikipedia", EMPTY["wikipedia"])
    text = tool.invoke({"query": "hives"})
    assert text.startswith("The search was incomplete")
    assert "arxiv was not searched" in text


def test_a_retriever_is_a_back_end(using):
    searcher = using(Shelf())
    first, *rest = searcher.search("bees")
    assert (first.locator, first.title, first.year, first.text) == ("bees.pdf", "Bees", 2020, "a")
    assert [each.text for each in rest] == ["b", "c", "d"]
    with pytest.raises(ToolError, match=r"Shelf was not searched.*\*\*\* was refused"):
        searcher.search("broken")


def test_a_workspace_keeps_queries_at_home(using, folder, home, services):
    assert using(workspace=folder).names == ("library",)
    assert _search(Settings.load(workspace=folder, home=home), Resources(ignore))[0] == "ok"
    assert _search(Settings.load(offline=True, home=home), Resources(ignore))[0] == "warning"
    assert services.requests == []


def test_offline_leaves_out_what_is_not_allowed(using, reports, make):
    assert (using(offline=True).names, reports) == ((), [])
    assert using("arxiv", "ddgs", offline=True, allow_hosts=["127.0.0.1"]).names == ("arxiv",)
    assert reports[0].text.startswith("Search leaves out ddgs")
    assert "search_academic" not in make(search=["arxiv"]).tools
