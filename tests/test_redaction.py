"""No tool shows a key, or the part of one that a cut would leave."""

import sqlite3
from contextlib import closing

import pytest
from langchain_core.documents import Document
from langchain_core.runnables import RunnableLambda

from research_assistant.redaction import redact

KEY = "sk-Qz7" + "Qz7" * 20
KEYS = KEY * 60


@pytest.fixture(autouse=True)
def key(isolated, monkeypatch):
    monkeypatch.setenv("LAB_API_KEY", KEY)


def result_of(assistant, tool, **args):
    call = {"type": "tool_call", "id": "1", "name": tool, "args": args}
    result = assistant.tools[tool].invoke(call).artifact
    assert "Qz" not in repr(result) and "***" in result.text
    return result


def test_a_secret_that_is_an_ordinary_word_is_masked_only_in_an_error():
    secrets = ["", "ollama", KEY[:12], f"{KEY}\n"]
    text = f"ollama ollamas x{KEY}x"
    assert redact(text, secrets) == "ollama ollamas x***x"
    assert redact(text, secrets, error=True) == "*** ollamas x***x"


def test_every_field_of_a_source_is_masked(make):
    metadata = dict.fromkeys(["title", "authors", "venue"], KEYS)
    metadata |= {"url": f"https://a.test/?key={KEY}", "doi": f"10.1000/{KEY}"}
    found = RunnableLambda(lambda query: [Document(KEYS, metadata=metadata)])
    (source,) = result_of(make(search=[found]), "search_academic", query="bees").sources
    assert (source.locator, source.doi) == ("https://a.test/?key=***", "10.1000/***")


@pytest.mark.parametrize(
    ("tool", "args"),
    [
        ("manage_files", {"action": "read", "filepath": "keys.html"}),
        ("fetch_web_page", {"url_or_filepath": "keys.html", "offset": 7}),
        ("search_academic", {"query": "zebras"}),
    ],
)
def test_a_document_is_masked_before_it_is_cut(make, sample, tool, args):
    (sample / "keys.html").write_text(f"<title>Zebras {KEY * 3}</title><p>{f'{KEY} ' * 200}")
    result_of(make(max_observation_chars=700), tool, **args)


def test_rows_are_still_found_in_a_masked_table(make, sample):
    rows = [f"site{number},{KEY},{number}" for number in range(200)]
    (sample / "keys.csv").write_text("\n".join(["site,key,n", *rows]))
    assistant = make(max_observation_chars=700)
    found = result_of(
        assistant, "manage_files", action="read", filepath="keys.csv", query="site150"
    )
    assert found.sources[0].text.split() == ["site,key,n", "site150,***,150"]


def test_a_cell_is_masked_before_it_is_cut(make, tmp_path):
    with closing(sqlite3.connect(tmp_path / "keys.db")) as connection, connection:
        connection.execute("CREATE TABLE keys AS SELECT ? AS key", [KEYS])
    assistant = make(database=tmp_path / "keys.db", max_observation_chars=700)
    result_of(assistant, "query_sqlite", sql_query="SELECT key FROM keys")


def test_output_is_masked_before_it_is_cut(make, sample):
    def keys() -> str:
        """Give the keys."""
        return KEYS * 10

    (sample / "key.txt").write_text(KEY)
    assistant = make(tools=[keys], max_observation_chars=700, sandbox="none")
    (whole,) = result_of(assistant, "keys").artifacts
    assert whole.read_text() == "***" * 600
    read = "key = open('key.txt').read()\n"
    result_of(assistant, "execute_python_code", code=f"{read}print('x' * 230 + key + 'y' * 2000)")
    result_of(assistant, "execute_python_code", code=f"{read}raise ValueError(key * 60)")
