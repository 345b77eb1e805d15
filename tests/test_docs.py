"""The Python examples in the docs run, page by page, and the links between pages lead somewhere."""

import re
from pathlib import Path

import pytest

from research_assistant.sample import copy_sample
from tests.chat_server import says

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, server, tmp_path, monkeypatch):
    copy_sample(tmp_path / "my_project")
    server.otherwise = says("An answer.")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("MODEL_NAME", "scripted")
    monkeypatch.setenv("RESEARCH_ASSISTANT_OFFLINE", "true")
    names = {"__name__": "__main__"}
    for code in examples(page):
        exec(compile(code, page.name, "exec"), names)
    assert len(names) > 2


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
