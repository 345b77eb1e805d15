import re

import pytest

from research_assistant.documents import Document, Page
from research_assistant.errors import ToolError
from research_assistant.tools.paging import show_part

PAGES = (Page(1, "12345 " * 200), Page(2, ""), Page(3, "short"), Page(4, "长" * 900))


def show(offset, limit=400):
    document = Document("Title", PAGES)
    return show_part(document, kind="file", locator="a.pdf", offset=offset, max_chars=limit)


@pytest.mark.parametrize("limit", [200, 333, 1300, 8000])
def test_following_the_offsets_shows_everything_once_within_the_limit(limit):
    parts = [show(0, limit)]
    while parts[-1].note:
        parts.append(show(int(re.search(r"offset=(\d+)", parts[-1].note)[1]), limit))
    assert max(len(part.text) for part in parts) <= limit
    sources = [source for part in parts for source in part.sources]
    for page in PAGES:
        assert "".join(s.text for s in sources if s.page == page.number) == page.text


def test_a_number_is_not_cut_in_two():
    assert set(show(0).sources[0].text.split()) == {"12345"}


def test_an_offset_past_the_end_gives_the_length():
    with pytest.raises(ToolError, match="has 2105 characters"):
        show(9999)
