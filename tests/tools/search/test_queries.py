"""What each service is sent for a query."""

import pytest

from tests.tools.search.services import EMPTY

QUERY_FIELDS = ("search_query", "id_list", "search", "filter", "term", "srsearch", "query")
MESH = "stroke[mh] NOT review[pt]"
OLD_DOI = "10.1016/S0140-6736(97)11096-0"


def sent(services):
    fields = (each.fields for each in services.requests)
    return [f"{name}={each[name]}" for each in fields for name in QUERY_FIELDS if name in each]


@pytest.mark.parametrize(
    ("name", "query", "expected"),
    [
        ("arxiv", "au:Hinton", "search_query=au:Hinton"),
        ("arxiv", "AU:Hinton on capsules", "search_query=au:Hinton AND all:capsules"),
        (
            "arxiv",
            '(cat:cs.CL OR cat:cs.AI) "tool use" AND NOT ti:"a survey"',
            'search_query=(cat:cs.CL OR cat:cs.AI) AND all:"tool use" ANDNOT ti:"a survey"',
        ),
        (
            "arxiv",
            "au:del_maestro submittedDate:[202301010000 TO 202401010000]",
            "search_query=au:del_maestro AND submittedDate:[202301010000 TO 202401010000]",
        ),
        ("pubmed", MESH, f"term={MESH}"),
        ("pubmed", "10.1000/bee[aid] OR Ito A[1au]", "term=10.1000/bee[aid] OR Ito A[1au]"),
        ("pubmed", "Benzo[a]pyrene", "term=benzo a pyrene"),
        ("arxiv", MESH, "search_query=all:stroke"),
        ("openalex", MESH, "search=stroke"),
        ("pubmed", "au:Hinton ANDNOT ti:survey", "term=hinton"),
        ("wikipedia", "au:Hinton", "srsearch=hinton"),
        ("tavily", MESH, "query=stroke"),
    ],
)
def test_field_tags_go_only_to_the_service_that_has_them(using, services, name, query, expected):
    assert using(name).search(query)
    assert sent(services) == [expected]


@pytest.mark.parametrize(
    ("name", "query", "expected"),
    [
        ("arxiv", "1706.03762", ["id_list=1706.03762"]),
        ("arxiv", "https://arxiv.org/pdf/1706.03762v5.pdf", ["id_list=1706.03762v5"]),
        ("arxiv", "arXiv:hep-th/9711200, 0704.0001.", ["id_list=hep-th/9711200,0704.0001"]),
        ("arxiv", "https://doi.org/10.48550/arXiv.1706.03762", ["id_list=1706.03762"]),
        ("arxiv", "bees (1706.03762)", ["id_list=1706.03762", "search_query=all:bees"]),
        ("arxiv", "10.1103/1706.03762", ['search_query=all:"10.1103/1706.03762"']),
        ("arxiv", "1836.15267", ["search_query=all:1836.15267"]),
        ("openalex", f"(https://doi.org/{OLD_DOI}).", [f"filter=doi:{OLD_DOI}"]),
        ("openalex", "arXiv:1706.03762v5", ["filter=doi:10.48550/arxiv.1706.03762"]),
        ("pubmed", f"DOI: {OLD_DOI}", [f'term="{OLD_DOI}"[aid]']),
        ("wikipedia", OLD_DOI, [f'srsearch="{OLD_DOI}"']),
    ],
)
def test_a_doi_or_an_arxiv_id_is_looked_up_whole(using, services, name, query, expected):
    assert using(name).search(query)
    assert sent(services) == expected


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("When did the battles of World War I end?", "battles world war i end"),
        ("vitamin a", "vitamin a"),
        ("蜜蜂是如何跳舞的？", "蜜蜂 跳舞"),
    ],
)
def test_wikipedia_gets_key_words_and_settles_for_some(using, services, query, words):
    services.reply("wikipedia", EMPTY["wikipedia"])
    assert using("wikipedia").search(query)
    assert sent(services) == [f"srsearch={words}", f"srsearch={words.replace(' ', ' OR ')}"]


@pytest.mark.parametrize(("name", "limit"), [("wikipedia", 300), ("tavily", 400)])
def test_a_long_query_is_shortened_with_a_notice(using, services, reports, name, limit):
    services.reply(name, EMPTY[name])
    words = [f"word{number}s" for number in range(100)]
    using(name).search(" of the ".join(words))
    queries = [each.partition("=")[2] for each in sent(services)]
    assert queries and all(limit - 20 < len(each) <= limit for each in queries)
    assert all(set(each.split()) <= {*words, "OR"} for each in queries)
    assert f"takes {limit} characters" in reports[0].text
