"""The docs' Python examples run, with real tools, and the links between pages lead somewhere."""

import ast
import json
import re
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

from research_assistant.agents.conversation import Conversation
from research_assistant.agents.styles import registry
from research_assistant.sample import copy_sample
from tests.chat_server import Failure, answers, calls, says

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def name_page(page):
    return page.relative_to(ROOT).as_posix()


class Script(NamedTuple):
    """The model's call for a question, what the result must hold, and what it then answers."""

    tool: str
    args: dict
    needs: str
    answer: str


def sql(query, needs, answer):
    return Script("query_sqlite", {"sql_query": query}, needs, answer)


def search(query, needs, answer):
    return Script("search_academic", {"query": query}, needs, answer)


SCRIPTS = {
    "How many papers are there?": sql("SELECT COUNT(*) FROM papers", "7", "There are 7 papers."),
    "Which papers since 2022 are cited most?": sql(
        "SELECT title, citations FROM papers WHERE year >= 2022 ORDER BY citations DESC",
        "8900",
        "Chain-of-Thought Prompting, with 8,900 citations, then ReAct.",
    ),
    "And who wrote the first of them?": sql(
        "SELECT authors FROM papers WHERE title LIKE 'Chain%'", "Wei", "Wei et al."
    ),
    "Who wrote ReAct?": sql(
        "SELECT authors FROM papers WHERE title = 'ReAct'", "Yao", "Yao et al."
    ),
    "哪篇论文被引最多？": sql(
        "SELECT title FROM papers ORDER BY citations DESC LIMIT 1",
        "Attention",
        "Attention Is All You Need 被引最多。",
    ),
    "What is ReAct?": search("ReAct", "notes/react.md", "It interleaves reasoning and acting."),
    "What is the mean fare?": Script(
        "execute_python_code",
        {"code": "import pandas as pd\npd.read_csv('fares.csv').fare.mean()"},
        "3.0",
        "The mean fare is 3.0.",
    ),
    "Plot response against dose in trials.": Script(
        "execute_python_code",
        {"code": "trials.plot(x='dose', y='response').figure.savefig('trials.png')"},
        "trials.png",
        "The response rises with the dose.",
    ),
    "How deep is Alder Pond?": search("Alder Pond", "2.4 m", "It is 2.4 m deep."),
    "And who surveyed it?": search("Alder Pond surveyed", "Okoro", "Okoro did."),
    "How deep is Birch Pond?": search("Birch Pond", "3.1 m", "It is 3.1 m deep."),
    "Who surveyed Cedar Pond?": search("Cedar Pond surveyed", "Tanabe", "Tanabe did."),
    "What is the total number of frogs in counts.csv?": Script(
        "execute_python_code",
        {"code": "import pandas as pd\npd.read_csv('counts.csv').frogs.sum()"},
        "97",
        "There are 97 frogs.",
    ),
}
CELLS = {"year": r".*\b(20\d\d)\b.*", "depth": r"([\d.]+) m deep", "surveyor": r"(\w+) surveyed it"}
"""For each column that an example extracts, where its value is in a document."""


def style_of(request):
    if native := {"tools", "functions"} & request.keys():
        return native.pop()
    system = request["messages"][0]["content"]
    return "react" if "Action Input" in system else "json" if "action_input" in system else "direct"


def fill_cells(text):
    fields = text.partition("fill in these fields")[2]
    found = {name: re.search(pattern, text) for name, pattern in CELLS.items() if name in fields}
    return {name: {"value": match[1], "quote": match[0]} for name, match in found.items()}


def scripted_reply(request):
    """Call the latest question's tool, and answer only once its real result is in the prompt."""
    style, later = style_of(request), []
    for message in reversed(request["messages"]):
        text, typed, _ = (message.get("content") or "").partition("\n\nGive the final answer as")
        if "fill in these fields" in text:
            return says(json.dumps(fill_cells(text)))
        if text.startswith("Mark an answer by the rubric"):
            return says("yes" if "[1]" in text.partition("Given answer")[2] else "no")
        if "For a report on" in text:
            return says("ReAct interleaves reasoning and acting [1].")
        if "Plan up to" in text:
            return says(
                json.dumps({"sections": [{"heading": "ReAct", "question": "What is ReAct?"}]})
            )
        asked = [script for question, script in SCRIPTS.items() if text.endswith(question)]
        if asked and message["role"] == "user":
            break
        later.append(text)
    else:
        return Failure(418, "Add this question to SCRIPTS in tests/test_docs.py.")
    if style == "direct":
        return says("I do not know.")
    if not later:
        return calls(style, asked[0].tool, **asked[0].args)
    if asked[0].needs not in later[0]:
        return Failure(418, f"The tool's result lacks {asked[0].needs!r}: {later[0]}")
    return answers(style, asked[0].needs if typed else asked[0].answer)


def examples(page):
    """Each Python block, padded so that a traceback gives its line in the page."""
    text = page.read_text(encoding="utf-8")
    blocks = re.finditer(r"^```python\n(.*?)^```", text, re.M | re.S)
    return ["\n" * text.count("\n", 0, block.start(1)) + block[1] for block in blocks]


every_page_with_examples = pytest.mark.parametrize(
    "page", list(filter(examples, PAGES)), ids=name_page
)


@pytest.fixture
def finished(monkeypatch):
    """Every answer that any assistant gives, in a batch too."""
    seen, remember = [], Conversation.remember

    def spy(conversation, answer, *args):
        seen.append(answer)
        return remember(conversation, answer, *args)

    monkeypatch.setattr(Conversation, "remember", spy)
    return seen


@every_page_with_examples
def test_examples_run_and_each_question_uses_a_tool(page, server, finished, tmp_path, monkeypatch):
    copy_sample(tmp_path / "my_project")
    shutil.copytree(ROOT / "data" / "exports", tmp_path / "exports")
    server.otherwise = scripted_reply
    monkeypatch.setattr(registry, "_STYLES", dict(registry._STYLES))
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("MODEL_NAME", "scripted")
    monkeypatch.setenv("RESEARCH_ASSISTANT_OFFLINE", "true")
    names = {"__name__": "__main__"}
    for code in examples(page):
        code = code.replace('model="local"', 'model="scripted"')
        exec(compile(code, str(page), "exec", optimize=0), names)

    assert finished or not server.requests
    for answer in finished:
        assert answer.status == "answered", (answer.question, answer.error)
        has_evidence = answer.sources or any(not step.failed for step in answer.steps)
        assert has_evidence or answer.style == "direct", f"No tool ran: {answer.question}"


@every_page_with_examples
def test_examples_assert_something(page):
    nodes = (node for code in examples(page) for node in ast.walk(ast.parse(code)))
    tested = [node.test for node in nodes if isinstance(node, ast.Assert)]
    assert any(not isinstance(each, ast.Constant) for each in tested)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(encoding="utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name_page)
def test_links_lead_to_a_file_and_a_heading(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)", page.read_text(encoding="utf-8")):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []
