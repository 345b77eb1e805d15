"""Each expected answer in data/questions.csv is worked out from the workspace."""

import re
import sqlite3
from contextlib import closing
from importlib.resources import files
from pathlib import Path

import pandas as pd
import pytest

from research_assistant.studies.questions.reader import read_questions

QUESTIONS = read_questions(Path(str(files("research_assistant.data") / "questions.csv")))
RECOMMENDED = r"Start with \[?(\w+)"


class Facts:
    def __init__(self, assistant, folder):
        self.assistant, self.folder = assistant, folder
        self.table = pd.read_csv(folder / "latency.csv")

    def tool(self, name, pattern, **arguments):
        (found,) = set(re.findall(pattern, self.assistant.tools[name].invoke(arguments)))
        return found

    def sql(self, query, *values):
        with closing(sqlite3.connect(self.folder / "research.db")) as database:
            ((value,),) = database.execute(query, values).fetchall()
        return value

    def search(self, query, pattern):
        return self.tool("search_academic", pattern, query=query)

    def note(self, name, pattern):
        return self.tool("manage_files", pattern, action="read", filepath=f"notes/{name}.md")

    def page(self, pattern):
        return self.tool("fetch_web_page", pattern, url_or_filepath="pages/agent_patterns.html")

    def citations(self, title):
        return self.sql("SELECT citations FROM papers WHERE title = ?", title)


def base_model(facts, paper):
    return facts.search(f"{paper} base model", r"base model is ([\w-]+)")


def latency_of_the_most_accurate(facts):
    rows = facts.table.query("batch_size == 8").set_index("model")
    best = "SELECT max(accuracy) FROM experiments WHERE model = ?"
    return rows.latency_ms[max(rows.index, key=lambda model: facts.sql(best, model))]


DERIVATIONS = {
    "db-1": lambda f: f.sql("SELECT count(*) FROM papers"),
    "db-2": lambda f: f.sql("SELECT title FROM papers ORDER BY citations DESC LIMIT 1"),
    "db-3": lambda f: f.sql("SELECT sum(citations) FROM papers WHERE year >= 2022"),
    "db-4": lambda f: f.sql("SELECT venue FROM papers WHERE title = 'BERT'"),
    "db-5": lambda f: f.sql("SELECT model FROM experiments ORDER BY accuracy DESC LIMIT 1"),
    "db-6": lambda f: f.sql("SELECT count(*) FROM experiments WHERE status = 'completed'"),
    "db-7": lambda f: f.sql("SELECT count(*) FROM papers WHERE venue = 'NeurIPS'"),
    "db-8": lambda f: f.sql("SELECT model FROM experiments WHERE status = 'failed'"),
    "search-1": lambda f: base_model(f, "Toolformer"),
    "search-2": lambda f: f.search("ReAct fact checking", r"(\w+) \(fact checking\)"),
    "search-3": lambda f: f.search("Transformer BLEU", r"([\d.]+) BLEU"),
    "search-4": lambda f: f.search("ReAct text game", r"(\w+) \(a text game\)"),
    "search-5": lambda f: f.search("稠密检索器", r"稠密检索器 (\w+)"),
    "search-6": lambda f: f.search("数学应用题数据集", r"数学应用题数据集 (\w+)"),
    "file-1": lambda f: len(list((f.folder / "notes").iterdir())),
    "file-2": lambda f: f.note("transformer", r"model dimension of (\d+)"),
    "file-3": lambda f: f.note("transformer", r"([\d.]+) days"),
    "file-4": lambda f: f.note("toolformer", r"et al\., (\w+)"),
    "file-5": lambda f: f.note("rag_zh", r"生成模型 (\w+)"),
    "file-6": lambda f: f.note("chain_of_thought_zh", r"(\d+) 个示例"),
    "page-1": lambda f: f.page(r"room (\d+)"),
    "page-2": lambda f: f.page(r"after (\d+) steps"),
    "page-3": lambda f: f.page(r"\| ([\w-]+) \| \w+ \| yes \|"),
    "page-4": lambda f: f.page(RECOMMENDED),
    "page-5": lambda f: f.page(r"\| ([\w-]+) \| no \| \w+ \|"),
    "code-1": lambda f: round(f.table.latency_ms.mean(), 1),
    "code-2": lambda f: f.table.latency_ms.median(),
    "code-3": lambda f: round(f.table.memory_gb.std(), 2),
    "code-4": lambda f: round(f.table.latency_ms.corr(f.table.memory_gb), 2),
    "code-5": lambda f: f.table.query("batch_size == 8").latency_ms.sum(),
    "multi-1": lambda f: f.citations(f.assistant.search("sinusoidal encodings")[0].title),
    "multi-2": lambda f: f.citations(f.page(RECOMMENDED)),
    "multi-3": lambda f: f.sql(
        "SELECT accuracy FROM experiments WHERE model = ?",
        f.table.model[f.table.latency_ms.idxmin()],
    ),
    "multi-4": lambda f: base_model(
        f, f.sql("SELECT title FROM papers WHERE year = 2023 ORDER BY citations DESC LIMIT 1")
    ),
    "multi-5": latency_of_the_most_accurate,
    "multi-6": lambda f: f.citations(f.note("rag_zh", r"（([\w -]+), RAG）")),
}


@pytest.fixture
def assistant(make):
    return make()


def test_every_expected_answer_follows_from_the_workspace(assistant, sample):
    facts = Facts(assistant, sample)
    derived = {name: str(derive(facts)) for name, derive in DERIVATIONS.items()}
    assert {question.id: question.expected for question in QUESTIONS} == derived


def test_the_set_covers_every_tool_several_steps_and_chinese(assistant):
    routes = [question.columns["tool"].split("+") for question in QUESTIONS]
    assert {tool for route in routes for tool in route} == set(assistant.tools)
    assert len({question.id for question in QUESTIONS}) == len(QUESTIONS) == 36
    assert sum(len(route) > 1 for route in routes) == 6
    assert sum("？" in question.text for question in QUESTIONS) == 9
