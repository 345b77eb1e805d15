import pytest

from tests.documents.printing import at, line, paragraph, read, writer

TITLE = "Herons of the Tidal Marsh"
PROSE = ["We counted the birds of the marsh on every day of one long and wet spring."] * 5
BODY = at(50, 640, "Abstract") + paragraph(*PROSE, y=625)
FRONT = at(50, 730, TITLE, 18) + BODY
BYLINE = line("Ana de la Cruz", ("1", 4, 7), ", Jo K. Müller, PhD", ("2,*", 4, 7), " and Li Wei")


def test_a_first_page_names_its_paper():
    head = at(50, 780, "Marsh Ecology (2021) 12:7") + at(
        50, 768, "https://doi.org/10.1234/me.21(7)"
    )
    paper = read(writer(head + at(50, 730, TITLE, 18) + BYLINE + BODY))
    assert paper.title == TITLE
    assert paper.authors == ("Ana de la Cruz", "Jo K. Müller", "Li Wei")
    assert (paper.year, paper.venue, paper.doi) == (2021, "Marsh Ecology", "10.1234/me.21(7)")


@pytest.mark.parametrize("title", ["Title", "OP-GENE210101 1..14", "Microsoft Word - a.docx"])
def test_junk_metadata_is_not_trusted(title):
    info = {"Title": title, "Author": "Pat Typesetter", "CreationDate": "D:20200101000000"}
    paper = read(writer(BODY, **info))
    assert (paper.title, paper.authors, paper.year) == ("", (), None)


@pytest.mark.parametrize("claimed", ["Another Paper Altogether", "Herons of the"])
def test_the_printed_title_beats_a_stale_or_cut_one(claimed):
    assert read(writer(FRONT, Title=claimed)).title == TITLE


def test_a_subtitle_is_not_an_author():
    page = at(50, 730, TITLE, 18) + at(50, 700, "Spring Counts") + paragraph(*PROSE, y=625)
    assert read(writer(page)).authors == ()


def test_a_list_that_may_be_partial_ends_with_others():
    grid = paragraph("Ana Cruz", "Marsh University", "Li Wei", "Tide Institute")
    assert read(writer(at(50, 730, TITLE, 18) + grid + BODY)).authors == ("Ana Cruz", "others")
    named = read(writer(BODY + at(50, 300, "Write to Ana Cruz."), Author="Cruz, Ana"))
    assert named.authors == ("Ana Cruz", "others")


@pytest.mark.parametrize(
    "lines",
    [
        ["As was shown before (doi:10.1234/other.1), the birds left."],
        ["1 Smith J, Lee K (2019). Waders. Bird Study 3:4.", "https://doi.org/10.1234/other.1"],
        ["References", "https://doi.org/10.1234/other.1"],
        ["Data are available at", "https://doi.org/10.1234/other.1"],
        ["https://doi.org/10.5061/dryad.1"],
        ["doi:10.1234/one.1", "doi:10.1234/two.2"],
    ],
)
def test_a_cited_doi_is_not_the_papers_own(lines):
    assert read(writer(FRONT + paragraph(*lines, y=100))).doi == ""


def test_xmp_is_read_but_the_printed_doi_comes_first():
    packet = (
        b'<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description '
        b'xmlns:p="http://prismstandard.org/namespaces/basic/2.0/" p:doi="10.1234/xmp.1">'
        b"<p:publicationName>Marsh Ecology</p:publicationName><p:coverDate>2019-05-01</p:coverDate>"
        b"</rdf:Description></rdf:RDF>"
    )
    for printed, doi in [("", "10.1234/xmp.1"), ("DOI 10.1234/own.2", "10.1234/own.2")]:
        pdf = writer(FRONT + at(50, 40, printed))
        pdf.xmp_metadata = packet
        paper = read(pdf)
        assert (paper.doi, paper.venue, paper.year) == (doi, "Marsh Ecology", 2019)


def test_an_arxiv_stamp_gives_the_doi_and_is_not_the_title():
    stamp = at(200, -30, "arXiv:1912.01234v2 [q-bio.PE] 3 Feb 2020", 20)
    paper = read(writer(f"{FRONT} q 0 1 -1 0 0 0 cm {stamp} Q"))
    assert (paper.title, paper.doi, paper.year) == (TITLE, "10.48550/arXiv.1912.01234", 2019)
