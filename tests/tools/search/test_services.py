import logging
import sys
import traceback
from types import SimpleNamespace

import pytest

from research_assistant.errors import MissingExtraError, SettingsError, ToolError
from research_assistant.library.search_results import Findings
from research_assistant.results import Source
from research_assistant.tools.search.online import client, plain_text, wikipedia
from research_assistant.tools.search.searcher import SERVICES
from tests.tools.search.services import EMPTY, ENTRY, FEED

each_service = pytest.mark.parametrize("name", EMPTY)


def test_arxiv(using, services):
    assert using("arxiv").search('the "bees" OR ti:GPT-4?') == [
        Source(
            kind="paper",
            locator="http://arxiv.org/abs/2101.00001v2",
            title="How Bees Dance",
            text="Bees waggle.",
            authors=("Ada Ito",),
            year=2021,
            venue="arXiv",
            doi="10.1000/BEE",
        )
    ]
    assert services.requests[0].fields["search_query"] == 'all:bees AND all:ti AND all:"gpt-4"'


def test_arxiv_settles_for_some_of_the_words(using, services):
    services.reply("arxiv", EMPTY["arxiv"])
    assert using("arxiv").search("bees dance")
    assert services.requests[1].fields["search_query"] == "all:bees OR all:dance"


def test_openalex(using, services):
    full, bare = using("openalex").search("Do bee* dance?")
    assert (full.title, full.text) == ("The dance of Apis", "bees follow bees")
    assert (full.authors, full.year, full.venue) == (("Ada Ito",), 2021, "Apis")
    assert (full.doi, bare.locator) == ("10.1000/bee", "https://openalex.org/W2")
    assert services.requests[0].fields["search"] == "do bee dance"
    assert services.requests[0].headers["Authorization"] == "Bearer hush-hush"


@pytest.mark.parametrize("key", ["", "hush-hush"])
def test_pubmed(using, services, monkeypatch, key):
    monkeypatch.setenv("NCBI_API_KEY", key)
    paper, book = using("pubmed").search("bees")
    assert (paper.title, paper.text) == ("How bees dance.", "AIM: CO2. Waggle.")
    assert (paper.authors, paper.year, paper.venue) == (("Ada Ito", "Hive Group"), 2021, "Apis")
    assert (paper.doi, paper.locator) == ("10.1000/bee", "https://pubmed.ncbi.nlm.nih.gov/7/")
    assert (book.title, book.year) == ("Hives", 1999)
    assert [each.fields.get("api_key", "") for each in services.requests] == [key, key]


@pytest.mark.parametrize(
    ("query", "page"),
    [
        ("bees", "en/wiki/Waggle_dance"),
        ("蜜蜂 dance", "zh/wiki/%E8%9C%9C%E8%9C%82"),
        ("蜂のダンス", "en/wiki/Waggle_dance"),
    ],
)
def test_wikipedia(using, services, query, page):
    (hit,) = using("wikipedia").search(query)
    assert (hit.kind, hit.text) == ("page", "Bees & hives")
    assert hit.locator == f"{services.url}/wikipedia/{page}"
    assert services.requests[0].headers["User-Agent"].startswith("research-assistant/")


def test_tavily(using, services):
    (hit,) = using("tavily").search("bees", 50)
    assert hit == Source(kind="page", locator="https://b.test/", title="Hi", text="Bees.")
    assert services.requests[0].fields == {"query": "bees", "max_results": 20}


def test_ddgs(using, monkeypatch):
    errors = pytest.importorskip("ddgs.exceptions")

    def text(query, max_results):
        if query != "bees":
            raise {"slow": errors.TimeoutException, "none": errors.DDGSException}[query]()
        return [{"title": "Hi", "href": "https://b.test/", "body": "Bees."}]

    monkeypatch.setattr("ddgs.DDGS", lambda timeout: SimpleNamespace(text=text))
    assert using("ddgs").search("bees")[0].locator == "https://b.test/"
    for query, cause in [("slow", "in time"), ("none", "blocked or had no match")]:
        with pytest.raises(ToolError, match=cause):
            using("ddgs").search(query)


@each_service
def test_an_empty_reply_is_no_failure_and_is_not_cached(using, services, name):
    services.reply(name, EMPTY[name])
    searcher = using(name)
    assert searcher.find("bees") == Findings()
    assert searcher.search("bees")


@each_service
@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [(503, "", "down"), (400, {"error": "Bad"}, "400: Bad"), (200, "<html/>", "not be read")],
)
def test_a_failure_is_named(using, services, name, status, body, cause):
    services.reply(name, body, status, times=2)
    with pytest.raises(ToolError, match=f"{name} was not searched.*{cause}"):
        using(name).search("bees")


@pytest.mark.parametrize(
    ("name", "body", "cause"),
    [
        ("arxiv", FEED.format(1, "<entry><id>/api/errors#x</id></entry>"), "refused"),
        ("arxiv", FEED.format(9, ""), "sent none"),
        ("pubmed", {"esearchresult": {"ERROR": "Backend failed"}}, "Backend failed"),
        ("wikipedia", {"error": {"code": "ratelimited"}}, "throttled"),
    ],
)
def test_an_error_inside_a_good_reply_is_a_failure(using, services, name, body, cause):
    services.reply(name, body)
    with pytest.raises(ToolError, match=cause):
        using(name).search("bees")


@each_service
@pytest.mark.parametrize("wait", ["600", "Fri, 01 Jan 2100 00:00:00 GMT"])
def test_a_throttled_service_is_left_alone_by_the_whole_process(using, services, name, wait):
    services.reply(name, status=429, headers={"Retry-After": wait})
    for query in ("bees", "hives"):
        with pytest.raises(ToolError, match=f"{name} was not searched: it is throttled"):
            using(name).search(query)
    assert len(services.requests) == 1


@pytest.mark.parametrize("status", [429, 502])
def test_a_passing_failure_is_tried_again(using, services, status):
    services.reply("arxiv", status=status, headers={"Retry-After": "0"})
    assert using("arxiv").search("bees")


@each_service
def test_no_key_is_shown_or_logged(using, services, caplog, name):
    caplog.set_level(logging.DEBUG)
    services.reply(name, {"detail": {"error": "hush-hush is wrong"}}, 401)
    with pytest.raises(ToolError, match="is wrong") as raised:
        using(name).search("bees")
    assert "hush-hush" not in "".join(traceback.format_exception(raised.value)) + caplog.text


def test_xml_entities_are_never_expanded(using, services, tmp_path):
    (private := tmp_path / "private.txt").write_text("private")
    doctype = f'<!DOCTYPE feed [<!ENTITY a SYSTEM "{private.as_uri()}"><!ENTITY b "long">]>'
    services.reply("arxiv", doctype + FEED.format(1, ENTRY.replace("waggle", "&a;&b;waggle")))
    assert using("arxiv").search("bees")[0].text == "Bees waggle."


def test_an_oversized_reply_is_refused(using, monkeypatch):
    monkeypatch.setattr(client, "MAX_REPLY_BYTES", 10)
    with pytest.raises(ToolError, match="reply is over"):
        using("arxiv").search("bees")


def test_what_a_service_lacks_is_said_at_once(using, monkeypatch):
    monkeypatch.delenv("TAVILY_API_KEY")
    monkeypatch.setenv("RESEARCH_ASSISTANT_ARXIV_URL", "mirror")
    monkeypatch.setitem(sys.modules, "ddgs", None)
    with pytest.raises(SettingsError, match="Set TAVILY_API_KEY"):
        using("tavily")
    with pytest.raises(SettingsError, match="ARXIV_URL is not a URL"):
        using("arxiv")
    with pytest.raises(MissingExtraError, match="web"):
        using("ddgs")


@pytest.mark.parametrize(("contact", "seconds"), [("", 6), ("zoë@lab.test", 0.3)])
def test_wikipedia_is_asked_slowly_without_a_contact(
    using, services, monkeypatch, contact, seconds
):
    monkeypatch.setenv("RESEARCH_ASSISTANT_CONTACT", contact)
    monkeypatch.setitem(SERVICES, "wikipedia", wikipedia.SERVICE)
    monkeypatch.setattr(client, "time", SimpleNamespace(monotonic=lambda: 1000.0))
    services.reply("wikipedia", {"error": {"code": "ratelimited"}})
    with pytest.raises(ToolError, match="throttled") as raised:
        using("wikipedia").search("bees")
    assert [each.backlog for each in client._LIMITERS.values()] == [pytest.approx(seconds)]
    assert ("RESEARCH_ASSISTANT_CONTACT" in str(raised.value)) == (not contact)
    assert ("@lab.test)" in services.requests[0].headers["User-Agent"]) == bool(contact)


def test_a_throttled_wikipedia_names_the_contact_variable(using, services):
    services.reply("wikipedia", status=429, headers={"Retry-After": "600"})
    with pytest.raises(ToolError, match="RESEARCH_ASSISTANT_CONTACT"):
        using("wikipedia").search("bees")


@pytest.mark.parametrize(("status", "body", "tries"), [(406, "", 2), (200, "Rate exceeded.", 1)])
def test_arxiv_is_left_alone_however_it_says_to_slow_down(using, services, status, body, tries):
    services.reply("arxiv", body, status, times=2)
    for query in ("bees", "hives"):
        with pytest.raises(ToolError, match="it is throttled"):
            using("arxiv").search(query)
    assert len(services.requests) == tries


def test_an_exponent_in_an_abstract_stays_apart_from_its_number():
    abstract = "4 × 10<sup>6</sup> cells"
    parsed = plain_text.parse_xml(f"<a>{abstract}</a>".encode(), "a")
    assert plain_text.text_of(parsed) == plain_text.strip_tags(abstract) == "4 × 10^6 cells"
