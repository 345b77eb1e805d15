import dataclasses
import os
import subprocess
import sys

import psutil
import pytest

from research_assistant import ResearchAssistant, ResearchAssistantError
from tests.chat_server import calls, prompt_of, says


def test_direct_has_no_tools_and_sees_no_schema(make, server):
    server.script(says("Action: query_sqlite\nAction Input: SELECT 1"))
    answer = make(style="direct").ask("Quote a step.")

    assert (answer.status, answer.steps) == ("answered", ())
    assert "tools" not in server.requests[0]
    assert "papers(" not in prompt_of(server.requests[0])


def test_auto_is_tools_on_a_server_and_answers_are_immutable(make, server):
    server.script(says("Hi."))
    answer = make().ask("Hello")

    assert (answer.style, answer.model, str(answer)) == ("tools", "scripted", "Hi.")
    with pytest.raises(dataclasses.FrozenInstanceError):
        answer.text = "changed"


def test_a_tool_with_nothing_to_work_on_is_not_offered(make):
    assert list(make(workspace=None).tools) == ["manage_files", "execute_python_code"]


def test_tools_and_search_need_no_model(sample):
    with ResearchAssistant(workspace=sample, model="local:/no/such/model.gguf") as assistant:
        rows = assistant.tools["query_sqlite"].invoke({"sql_query": "SELECT 6 * 7 AS n"})
        assert rows.endswith("n\n42")
        assert "wrong arguments" in assistant.tools["query_sqlite"].invoke({"sql": "SELECT 1"})
        assert assistant.search("Toolformer")[0].locator == "notes/toolformer.md"


def test_the_kernel_keeps_variables_saves_figures_and_ends_with_the_assistant(make, server):
    plot = "import matplotlib.pyplot as plt\nplt.plot([1, x])\nx + 1"
    server.script(
        calls("tools", "execute_python_code", code="x = 41"),
        says("Set."),
        calls("tools", "execute_python_code", code=plot),
        says("Drawn."),
    )
    before = set(psutil.Process().children(recursive=True))
    with make() as assistant:
        assistant.ask("Set x.")
        answer = assistant.ask("Plot it.")
        started = set(psutil.Process().children(recursive=True)) - before

    assert "42" in answer.steps[0].observation
    assert answer.artifacts[0].read_bytes().startswith(b"\x89PNG")
    assert started and not psutil.wait_procs(started, timeout=10)[1]


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"style": "reakt"}, "react"),
        ({"workspace": "missing"}, "not a folder"),
        ({"database": "missing.db"}, "missing.db"),
        ({"max_steps": 0}, "max_steps"),
        ({"timeout": -1}, "timeout"),
        ({"on_limit": "stop"}, "generate"),
        ({"sandbox": "off"}, "none"),
        ({"search": ["altavista"]}, "library"),
        ({"base_url": "localhost:8000"}, "http://"),
        ({"model": 3}, "chat model"),
        ({"workspace": ".", "home": "."}, "folder of its own"),
    ],
)
def test_a_bad_setting_is_refused_at_once_with_the_fix(make, settings, named):
    with pytest.raises(ResearchAssistantError, match=named):
        make(**settings)


@pytest.mark.parametrize("question", ["", "  ", None, 7])
def test_a_question_must_be_text(make, server, question):
    with pytest.raises(ResearchAssistantError, match="question"):
        make().ask(question)
    assert not server.requests


def test_arguments_beat_the_environment_which_beats_dotenv(server, tmp_path, monkeypatch):
    (tmp_path / ".env").write_text(
        f"OPENAI_BASE_URL={server.url}\nMODEL_NAME=from-file\nOPENAI_API_KEY=key-from-file\n"
        "RESEARCH_ASSISTANT_STYLE=json\nRESEARCH_ASSISTANT_MAX_TOKENS=5\n"
        "RESEARCH_ASSISTANT_TEMPERATURE=0.5\nRESEARCH_ASSISTANT_ALLOW_HOSTS=a.test, b.test\n"
    )
    monkeypatch.setenv("RESEARCH_ASSISTANT_MAX_TOKENS", "77")
    server.script(says("Hi."))
    answer = ResearchAssistant(style="direct", offline=True).ask("Hello")

    sent = server.requests[0]
    assert (answer.style, sent["model"]) == ("direct", "from-file")
    assert (sent["max_tokens"], sent["temperature"]) == (77, 0.5)
    assert server.headers[0]["Authorization"] == "Bearer key-from-file"
    assert "OPENAI_API_KEY" not in os.environ


def test_a_script_prints_no_stray_warning_and_the_import_is_light(server, sample):
    server.script(calls("tools", "query_sqlite", sql_query="SELECT 1"), says("One."))
    script = (
        "import sys, research_assistant\n"
        "assert 'langchain_core' not in sys.modules\n"
        f"assistant = research_assistant.ResearchAssistant(model='m', base_url={server.url!r},\n"
        f"    workspace={str(sample)!r}, offline=True)\n"
        "print(assistant.ask('One?'))"
    )
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (ran.stdout, ran.stderr) == ("One.\n", "")
