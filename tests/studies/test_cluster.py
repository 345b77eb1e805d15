import os
import signal
import threading

import pytest
from distributed import Client, LocalCluster
from pydantic import BaseModel

from research_assistant import ResearchAssistantError
from research_assistant.runtime import cluster
from research_assistant.testing import ScriptedChatModel
from tests.chat_server import Failure, says
from tests.studies.scripts import echo, running_the_question

pytestmark = pytest.mark.xdist_group("cluster")


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    scratch = str(tmp_path_factory.mktemp("dask"))
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=2, local_directory=scratch, **options
        ) as local,
        Client(local, set_as_default=False) as connected,
    ):
        yield connected


def test_answers_and_files_come_back_and_resume_without_the_cluster(make, server, client, home):
    server.otherwise = running_the_question
    questions = ["_ = open('out.txt', 'w').write(open('latency.csv').read(5))"]
    (answer,) = make().batch(questions, name="n", cluster=client.scheduler.address)
    assert not answer.steps[0].failed, answer.steps[0].observation
    assert answer.artifacts[0].is_relative_to(home) and answer.artifacts[0].read_text() == "model"
    assert answer.origin.kept == str(answer.artifacts[0].parent.parent)
    assert make().batch(questions, name="n") == [answer] and len(server.requests) == 2


def test_a_wrong_key_on_a_worker_stops_the_batch(make, server, client):
    server.otherwise = Failure(401, "Bad key")
    with pytest.raises(ResearchAssistantError, match="refused the key"):
        make().batch(["a", "b"], cluster=client)


def test_a_worker_killed_in_mid_run_loses_nothing(make, server, client):
    victim, once = next(iter(client.run(os.getpid).values())), threading.Lock()

    def reply(request):
        if len(server.requests) >= 15 and once.acquire(blocking=False):
            os.kill(victim, signal.SIGKILL)
        return echo(request)

    server.otherwise = reply
    batch = make().batch([f"q{n}" for n in range(40)], cluster=client)
    assert [answer.text for answer in batch] == [f"About q{n}" for n in range(40)]
    assert once.locked() and len(server.requests) <= 48


def test_typed_values_arms_and_an_extraction_come_back(make, server, client):
    class Count(BaseModel):
        n: int

    server.otherwise = says('{"n": 7}')
    arms = {"a": {}, "b": {"instructions": "Be brief."}}
    comparison = make().compare(["How many?"], arms=arms, output=Count, cluster=client)
    assert [run.answer.error or run.answer.value for run in comparison.runs] == [Count(n=7)] * 2
    assert list(make().extract(Count, "react.md", cluster=client).to_frame().n) == [7]


def test_a_cluster_with_no_workers_says_so(make, monkeypatch):
    monkeypatch.setattr(cluster, "_LOOK_SECONDS", 0.05)
    monkeypatch.setattr(cluster, "_WORKER_SECONDS", 0.2)
    heard = []
    with (
        LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as empty,
        pytest.raises(ResearchAssistantError, match="no workers"),
    ):
        make(listener=heard.append).batch(["a"], name="n", cluster=empty)
    assert "no workers" in heard[0].text


def test_what_cannot_travel_is_refused(make, tmp_path):
    held = threading.Lock()

    def guarded() -> str:
        """Say whether the lock is held."""
        return str(held.locked())

    for settings, message in [
        ({"model": ScriptedChatModel()}, "live model object"),
        ({"record": tmp_path / "tape.jsonl"}, "`record`"),
        ({"tools": [guarded]}, "`tools` cannot travel"),
        ({}, "Cannot use `cluster`"),
    ]:
        with pytest.raises(ResearchAssistantError, match=message):
            make(**settings).batch(["a"], cluster=42)


def test_offline_refuses_a_scheduler_on_another_machine(make):
    with pytest.raises(ResearchAssistantError, match="allow_hosts"):
        make().batch(["Hello?"], cluster="tcp://scheduler.invalid:8786")
