import pytest

from research_assistant import ResearchAssistant, ResearchAssistantError, load
from tests.documents.samples import pdf


@pytest.fixture
def reader(tmp_path, home, notices, papers):
    """An assistant whose workspace has papers, and not the export."""
    (root := tmp_path / "pdfs").mkdir()
    by_doi = pdf(f"{papers[3]['title']}\ndoi:{papers[3]['doi']}\nWe counted wolves.")
    files = {
        "main.pdf": by_doi,
        "main (1).pdf": by_doi,
        "scan.pdf": pdf(f"{papers[11]['title']}\n{papers[11]['authors']}\n{papers[11]['year']}"),
        "extra.pdf": pdf(f"Supplementary material\ndoi:{papers[19]['doi']}"),
        "soil.pdf": pdf(f"{papers[0]['title']}\ndoi:{papers[0]['doi']}"),
    }
    for name, content in files.items():
        (root / name).write_bytes(content)

    def listen(report):
        notices.extend([report.text] if report.kind == "notice" else [])

    with ResearchAssistant(workspace=root, home=home, offline=True, listener=listen) as made:
        yield made


def test_each_included_record_has_its_paper_or_is_named(reader, screening, home, notices, papers):
    for id_, include in {1: False, 4: True, 12: True, 20: True}.items():
        screening.mark(id_, include)
    found = reader.full_texts(load("wolves", home)).set_index("id")["file"]
    assert found.fillna("").to_dict() == {"4": "main.pdf", "12": "scan.pdf", "20": ""}
    assert "1 of 3" in notices[-1] and papers[19]["title"] in notices[-1]
    with pytest.raises(ResearchAssistantError, match="files"):
        reader.extract({"n": "Wolves counted"}, found)


def test_with_none_included_no_other_paper_is_extracted(reader, screening):
    found = reader.full_texts(screening)
    assert found.empty
    with pytest.raises(ResearchAssistantError, match="empty list"):
        reader.extract({"n": "Wolves counted"}, found["file"])


def test_a_wrong_argument_is_explained(reader, assistant, screening):
    with pytest.raises(ResearchAssistantError, match="`screen` or `load`"):
        reader.full_texts("wolves")
    with pytest.raises(ResearchAssistantError, match="workspace="):
        assistant.full_texts(screening)
