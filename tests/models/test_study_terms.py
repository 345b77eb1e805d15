"""The model's settings must stay the same while a study goes on under one name."""

import json
import sqlite3
from contextlib import closing

import pytest
from langchain_openai import ChatOpenAI

from research_assistant.errors import SettingsError
from tests.chat_server import says

CHANGES = [{"context_tokens": 9000}, {"model_options": {"top_p": 0.5}}, {"guidance": "off"}]


@pytest.mark.parametrize("older", [False, True])
@pytest.mark.parametrize("change", CHANGES)
def test_a_batch_resumes_only_with_the_settings_that_it_began_with(
    make, server, home, change, older
):
    server.otherwise = says("Hi.")
    make().batch(["a"], name="n")
    if older:
        with closing(sqlite3.connect(home / "store.sqlite")) as store, store:
            store.execute(
                "UPDATE studies SET settings = "
                "json_remove(settings, '$.context_tokens', '$.model_options', '$.guidance')"
            )
    with pytest.raises(SettingsError, match=f"`{next(iter(change))}` was"):
        make(**change).batch(["a", "b"], name="n")
    assert len(make().batch(["a", "b"], name="n")) == len(server.requests) == 2


def test_a_key_among_the_options_is_not_stored_and_may_change(make, server, home):
    server.otherwise = says("Hi.")
    for key in ("first-secret-1", "second-secret-2"):
        options = {"default_headers": {"X-Gateway": key}, "extra_body": {"access_token": key}}
        make(model_options=options | {"top_p": 0.5}).batch(["a"], name="n")
    with closing(sqlite3.connect(home / "store.sqlite")) as store:
        ((stored,),) = store.execute("SELECT settings FROM studies")
    assert json.loads(json.loads(stored)["model_options"]) == {"extra_body": {}, "top_p": 0.5}
    assert [headers["X-Gateway"] for headers in server.headers] == ["first-secret-1"]


def test_another_model_that_judges_is_not_given_the_options(make, server):
    server.otherwise = says("Correct.")
    questions = [{"question": "Why?", "expected": "Because it is so, as everyone knows."}]
    judge = ChatOpenAI(model="other", base_url=server.url, api_key="k")
    make(model_options={"top_p": 0.5}).compare(questions, styles=["direct"], scorer=judge)
    sent = {request["model"]: request.get("top_p") for request in server.requests}
    assert sent == {"scripted": 0.5, "other": None}
