import json
import pickle
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import closing

import pandas as pd
import pytest

from research_assistant import ResearchAssistantError
from research_assistant.runtime import resources
from research_assistant.testing import ScriptedChatModel
from tests.chat_server import Failure, answers, calls, prompt_of, says
from tests.studies.scripts import echo, question_in, running_the_question, style_of

RUNNER = """
import sys
from research_assistant import ResearchAssistant
url, home, workspace = sys.argv[1:]
ResearchAssistant(
    model="scripted", base_url=url, home=home, workspace=workspace, offline=True
).batch([f"q{n}" for n in range(500)], name="long")
"""


def numbered(count):
    return [f"q{n}" for n in range(count)]


def texts(batch):
    return [answer.text.removeprefix("About ") for answer in batch]


def asked(server):
    questions = sorted(map(question_in, server.requests))
    server.requests.clear()
    return questions


def test_answers_come_in_order_and_apart_from_the_conversation(make, echoing):
    assistant = make(thread="mine")
    assistant.ask("Private?")
    batch = assistant.batch([*numbered(20), "q3"])
    assert texts(batch) == [*numbered(20), "q3"]
    assert all(len(request["messages"]) == 2 for request in echoing.requests)
    assert len(echoing.requests) == 22 and len(assistant.history) == 1


def test_each_question_has_its_own_kernel_and_folder(make, server):
    server.otherwise = running_the_question
    code = "print('x' in dir()); x = 1; _ = open('out.txt', 'x').write('{}')"
    batch = make().batch([code.format("a"), code.format("b")], concurrency=1)
    assert all("False" in answer.text for answer in batch)
    assert [answer.artifacts[0].read_text() for answer in batch] == ["a", "b"]


def test_only_missing_errored_and_edited_questions_run_again(make, server):
    server.otherwise = lambda r: Failure(400, "no") if question_in(r) == "bad" else echo(r)
    first = make().batch(["a", "bad", "b", "c"], name="n")
    assert [answer.status for answer in first] == ["answered", "error", "answered", "answered"]
    asked(server)
    server.otherwise = echo
    again = make().batch(["new", "b", "bad", "a", "c!"], name="n")
    assert asked(server) == ["bad", "c!", "new"]
    assert texts(again) == ["new", "b", "bad", "a", "c!"] and again[3] == first[0]


def test_an_unnamed_batch_shows_a_new_name_that_resumes(make, echoing, capsys):
    one, other = make().batch(["a"]), make().batch(["a"])
    assert one.name != other.name and one.name in capsys.readouterr().err
    assert make().batch(["a"], name=one.name) == one and len(echoing.requests) == 2


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"temperature": 0.5}, "`temperature` was 0.* and is now 0.5"),
        ({"style": "react"}, "`style` was 'tools' and is now 'react'"),
        ({"model": "other"}, "`model` was 'scripted' and is now 'other'"),
        ({"instructions": "Be brief."}, "`instructions`"),
        ({"workspace": None}, "`workspace`"),
    ],
)
def test_changed_settings_are_refused_by_name(make, echoing, change, named):
    make().batch(["a"], name="n")
    with pytest.raises(ResearchAssistantError, match=named):
        make(base_url=echoing.url, **change).batch(["a", "b"], name="n")
    assert texts(make(api_key="another").batch(["a"], name="n")) == ["a"]
    assert len(echoing.requests) == 1


def test_a_batch_keeps_its_date_and_moves_with_its_home(make, echoing, home):
    make().batch(["a"], name="n")
    with closing(sqlite3.connect(home / "store.sqlite")) as store, store:
        store.execute("UPDATE studies SET date = '2001-02-03'")
    moved = shutil.copytree(home, home.parent / "elsewhere" / "home")
    make(home=moved).batch(["a", "b"], name="n")
    assert len(echoing.requests) == 2 and "2001-02-03" in prompt_of(echoing.requests[1])


@pytest.mark.parametrize(
    "refusal", [Failure(401, "Bad key"), Failure(429, "Spent", {"code": "insufficient_quota"})]
)
def test_a_wrong_key_or_spent_quota_stops_it_with_everything_kept(make, echoing, home, refusal):
    echoing.script(echo, echo, echo, refusal)
    with pytest.raises(ResearchAssistantError, match=r"3 of 50 answers are saved.*`n`"):
        make(api_key="sk-secret-1").batch(numbered(50), name="n", concurrency=1)
    assert len(asked(echoing)) == 4
    assert texts(make().batch(numbered(50), name="n")) == numbered(50)
    assert len(asked(echoing)) == 47
    assert not any(b"sk-secret-1" in path.read_bytes() for path in home.glob("store*"))


def test_a_name_whose_first_try_answered_nothing_is_free_for_the_right_model(make, echoing):
    echoing.script(Failure(404, "model_not_found"))
    with pytest.raises(ResearchAssistantError, match="does not know"):
        make(model="typo", base_url=echoing.url).batch(["a"], name="n")
    assert texts(make().batch(["a"], name="n")) == ["a"]


def test_a_crash_in_one_question_is_its_own(make):
    model = ScriptedChatModel(replies=["One.", RuntimeError("boom"), "Three."])
    batch = make(model=model).batch(["a", "b", "c"], concurrency=1)
    assert [answer.text for answer in batch] == ["One.", "", "Three."]
    assert batch[1].status == "error" and "boom" in batch[1].error


def test_concurrency_is_reached_and_never_passed(make, server):
    together, lock, flying, most = threading.Barrier(4), threading.Lock(), 0, 0

    def reply(request):
        nonlocal flying, most
        with lock:
            flying += 1
            most = max(most, flying)
        together.wait(20)
        with lock:
            flying -= 1
        return echo(request)

    server.otherwise = reply
    assert texts(make().batch(numbered(12), concurrency=4)) == numbered(12)
    assert most == 4


def test_the_whole_batch_backs_off_on_429(make, server):
    places, refused = threading.Semaphore(2), []

    def reply(request):
        if not places.acquire(blocking=False):
            refused.append(request)
            return Failure(429, "Slow down", headers={"Retry-After": "0.01"})
        time.sleep(0.05)
        places.release()
        return echo(request)

    server.otherwise = reply
    assert texts(make().batch(numbered(40), concurrency=16)) == numbered(40)
    assert len(refused) < 70  # Each question alone would use up its seven attempts.


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_batch_repeats_at_most_what_was_in_flight(make, server, home, sample, stop):
    resumed = threading.Event()

    def reply(request):
        if len(server.requests) > 200:
            resumed.wait(60)
        return echo(request)

    server.otherwise = reply
    command = [sys.executable, "-c", RUNNER, server.url, home, sample]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        server.wait_for_requests(201)
        with pytest.raises(ResearchAssistantError, match="running elsewhere"):
            make().batch(["a"], name="long")
        process.send_signal(stop)
        said = process.communicate()[1]
    resumed.set()
    assert stop == signal.SIGKILL or "run it again with the name `long`" in said
    assert texts(make().batch(numbered(500), name="long")) == numbered(500)
    assert 500 <= sum(Counter(asked(server)).values()) <= 508


def test_files_with_answers_are_hidden_from_the_tools(make, server, sample):
    (sample / "quiz.csv").write_text("question,expected\nWhich animal?,zebrafish\n")
    (sample / "study.ipynb").write_text(
        json.dumps({"cells": [{"cell_type": "code", "source": "zebrafish"}]})
    )
    assistant = make()
    server.script(says("It is the zebrafish."))
    assistant.batch(["Which animal?"]).save(sample / "notes" / "results.csv")
    assert len(assistant.search("zebrafish")) == 3
    peek = "import glob; print([open(n, errors='ignore').read() for n in glob.glob('**/*.*', "
    peek += f"recursive=True)]); open({str(sample / 'quiz.csv')!r}).read()"
    server.script(
        calls("tools", "search_academic", query="zebrafish"),
        calls("tools", "manage_files", action="read", filepath="quiz.csv"),
        calls("tools", "fetch_web_page", url_or_filepath="notes/results.csv"),
        calls("tools", "execute_python_code", code=peek),
        says("I do not know."),
    )
    (run,) = assistant.compare(sample / "quiz.csv", styles=["tools"]).runs
    assert [step.failed for step in run.answer.steps] == [False, True, True, True]
    assert not any("zebrafish" in step.observation for step in run.answer.steps)
    assert "study.ipynb" not in prompt_of(server.requests[1])
    assert len(assistant.search("zebrafish")) == 3


def test_a_comparison_runs_every_arm_and_can_grow_under_its_name(make, server):
    server.otherwise = lambda r: answers(style_of(r), "4" if r["model"] == "good" else "5")
    questions = [{"question": f"Two and two, try {c}?", "expected": 4} for c in "abc"]
    design = {"models": ["good", "bad"], "name": "n"}
    make().compare(questions, styles=["tools"], **design)
    summary = make().compare(questions, styles=["tools", "react"], repeats=2, **design).summary()
    assert summary["accuracy"].to_dict() == {
        "good/tools": 1,
        "good/react": 1,
        "bad/tools": 0,
        "bad/react": 0,
    }
    assert len(server.requests) == 3 * 4 * 2


def test_a_style_that_the_server_lacks_loses_without_stopping_the_others(make, server):
    lacking = Failure(400, "Unrecognized request argument supplied: functions")
    server.otherwise = lambda r: lacking if "functions" in r else answers(style_of(r), "4")
    comparison = make().compare([{"question": "Two and two?", "expected": 4}])
    assert comparison.arms == ("tools", "functions", "react", "json", "code", "plan", "direct")
    assert comparison.summary()["accuracy"].tolist() == [1, 0, 1, 1, 1, 1, 1]
    assert comparison.failures().loc["functions", "server"] == 1


def test_on_pandorabox_the_default_styles_leave_out_code(make, server, monkeypatch):
    monkeypatch.setenv("PANDORABOX_API_KEY", "key")
    server.otherwise = lambda request: answers(style_of(request), "4")
    comparison = make(sandbox=server.url).compare(["Two and two?"])  # No Python is run there.
    assert comparison.arms == ("tools", "functions", "react", "json", "plan", "direct")
    assert {run.answer.status for run in comparison.runs} == {"answered"}


def test_a_judge_is_asked_once_and_rescoring_asks_no_question_again(make, server):
    server.script(says("The French capital."), says("Yes"))
    questions = [{"question": "Where is the Louvre?", "expected": "Paris"}]
    comparison = make(instructions="Rhyme.").compare(questions, styles=["tools"])
    assert comparison.summary()["accuracy"].tolist() == [0]
    for _ in range(2):
        assert comparison.rescore("judge").summary()["accuracy"].tolist() == [1]
    assert len(server.requests) == 2 and "Rhyme" not in prompt_of(server.requests[1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"styles": ["tools", "raect"]}, "no style `raect`"),
        ({"styles": []}, "`styles` is empty"),
        ({"styles": ["json", "json"]}, "twice"),
        ({"models": [3]}, "`model` is a int"),
        ({"repeats": 0}, "`repeats`"),
        ({"concurrency": 1.5}, "`concurrency`"),
        ({"name": ""}, "`name`"),
        ({"scorer": "fuzzy"}, "fuzzy"),
    ],
)
def test_a_mistake_shows_before_any_request(make, server, options, message):
    with pytest.raises(ResearchAssistantError, match=message):
        make().compare(["a"], **options)
    assert server.requests == []


def test_a_batch_holds_only_so_many_kernels(make, server, monkeypatch):
    monkeypatch.setattr(resources, "MOST_KERNELS", 1)
    server.otherwise = running_the_question
    code = "import time; t = time.time(); time.sleep(0.5); print(t, time.time())"
    batch = make().batch([code, f"{code} # again"])
    first, second = sorted([*map(float, answer.sources[0].text.split())] for answer in batch)
    assert first[1] < second[0]


def test_earlier_recordings_and_answer_keys_stay_hidden(make, echoing, sample):
    (sample / "quiz.csv").write_text("question,expected\nWhich animal?,zebrafish\n")
    make(record=sample / "run.jsonl").batch(sample / "quiz.csv")
    make().batch(["Another?"])
    assert not re.search("quiz.csv|run.jsonl", prompt_of(echoing.requests[1]))


def test_changed_attached_data_is_a_changed_setting(make, echoing):
    assistant = make()
    assistant.attach(x=pd.DataFrame({"a": [1, 2]}))
    assistant.batch(["Sum?"], name="n")
    assistant.attach(x=pd.DataFrame({"a": [1, 3]}))
    with pytest.raises(ResearchAssistantError, match="`attach`"):
        assistant.batch(["Sum?"], name="n")


def test_a_wait_that_the_server_asks_for_is_free_or_leaves_the_question_to_run_again(make, echoing):
    echoing.script(*(Failure(429, "Wait", headers={"Retry-After": s}) for s in ("900", "2.5")))
    batch = make(timeout=2).batch(["a", "b"], concurrency=1)
    assert [answer.status for answer in batch] == ["error", "answered"]


def test_an_error_that_quotes_a_question_about_functions_is_only_that_questions(make, echoing):
    echoing.script(Failure(400, "Cannot answer: What are the functions of the liver?"))
    batch = make().batch(["a", "b"], concurrency=1)
    assert [answer.status for answer in batch] == ["error", "answered"]


def test_no_key_reaches_the_model_the_store_or_a_pickle(make, server, home, monkeypatch):
    def lookup(word: str) -> str:
        """Look a word up."""
        raise RuntimeError("401 for /find?key=sk-secret-42&by=customer_id")

    monkeypatch.setenv("LOOKUP_API_KEY", "sk-secret-42")
    monkeypatch.setenv("PARTITION_KEY", "customer_id")
    server.script(calls("tools", "lookup", word="a"), says("No luck."))
    comparison = make(tools=[lookup]).compare(["a"], styles=["tools"])
    assert "key=***&by=customer_id" in prompt_of(server.requests[1])
    pickled = pickle.dumps(comparison)
    assert pickle.loads(pickled).runs == comparison.runs
    kept = [pickled, *(path.read_bytes() for path in home.glob("store*"))]
    assert not any(b"sk-secret-42" in data for data in kept)
    with pytest.raises(TypeError):
        comparison.runs[0].answer.steps[0].args["word"] = "b"
