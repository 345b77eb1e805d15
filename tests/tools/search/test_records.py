"""What PubMed is asked, and the details that are read from its records and arXiv's."""

import pytest
from lxml import etree

from research_assistant.display.bibtex import to_bibtex
from research_assistant.tools.search.online import openalex, pubmed
from tests.tools.search.services import ARTICLES, ENTRY, FEED, FOUND

IDS = FOUND["/pubmed/entrez/eutils/esearch.fcgi"]


@pytest.mark.parametrize(
    ("query", "term"),
    [
        ("patients not responding to statins", "patients responding to statins"),
        ("Whether Or NOT bees and wasps dance", "whether bees wasps dance"),
        ("not-for-profit hospitals", "not-for-profit hospitals"),
        ("patients not responding AND stroke[mh]", "patients responding AND stroke[mh]"),
        ("stroke[mh] not responding", "stroke[mh] responding"),
        ("stroke[mh] not case reports[pt]", "stroke[mh] not case reports[pt]"),
        ('"do not resuscitate"[tiab] NOT review', '"do not resuscitate"[tiab] NOT review'),
    ],
)
def test_a_plain_word_is_no_operator_to_pubmed(using, services, query, term):
    using("pubmed").search(query)
    assert services.requests[0].fields["term"] == term


def test_a_double_surname_stays_whole(using, services):
    services.reply("pubmed", IDS)
    services.reply("pubmed", ARTICLES.replace(">Ito<", ">García Márquez<"))
    paper = using("pubmed").search("bees")[0]
    assert paper.authors == ("García Márquez, Ada", "Hive Group")
    assert "rquez, Ada and " in to_bibtex([paper])


@pytest.mark.parametrize(
    ("reference", "year"),
    [
        ("Eur.Phys.J. C31 (2023) 17-29", 2023),
        ("Phys.Rev.D76:013009,2022", 2022),
        ("Phys. Rev. Lett. 85, 2021 (2024)", 2024),
        ("J. Bees 12(3):2019-2021, 2023", 2023),
        ("LNCS 1950, Springer, 2022", 2022),
        ("Ann. Phys. 4, 1 (1981)", 1981),
        ("AIP Conf. Proc. 2099, in press", 2021),
    ],
)
def test_a_published_preprint_has_its_journals_year(using, services, reference, year):
    field = f"<arxiv:journal_ref>{reference}</arxiv:journal_ref></entry>"
    services.reply("arxiv", FEED.format(1, ENTRY.replace("</entry>", field)))
    assert using("arxiv").search("bees")[0].year == year


def test_a_services_volume_issue_and_pages_are_kept():
    record = etree.fromstring(
        "<PubmedArticle><JournalIssue><Volume>383</Volume><Issue>19</Issue></JournalIssue>"
        "<Pagination><MedlinePgn>1813-26</MedlinePgn></Pagination></PubmedArticle>"
    )
    biblio = {"volume": "383", "issue": "19", "first_page": "1813", "last_page": "1826"}
    work = {"id": "https://openalex.org/W1", "biblio": biblio}
    for paper in (pubmed._parse_paper("1", record), openalex._parse_paper(work)):
        assert (paper.volume, paper.issue, paper.pages) == ("383", "19", "1813-1826")
