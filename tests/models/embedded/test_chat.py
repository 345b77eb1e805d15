"""Every style on the embedded model, with the model's replies scripted or a tiny real llama."""

import json

import pytest

from research_assistant import ResearchAssistantError
from research_assistant.agents.style import Expect
from research_assistant.models.embedded import chat
from research_assistant.models.embedded import server as serving
from research_assistant.models.embedded.server import EmbeddedServer, stop_servers
from tests.chat_server import CALL_STYLES, answers, calls, prompt_of, says
from tests.models.embedded import tiny_model


@pytest.fixture
def tiny(hub):
    hub.repos["a/tiny"] = tiny_model.repository(max_position_embeddings=8192)
    yield "local:a/tiny"
    stop_servers()


@pytest.fixture
def scripted(request, tiny, server, monkeypatch):
    size = getattr(request, "param", 10**9)
    running = EmbeddedServer(
        base_url=server.url, api_key="key", slots=1, context_tokens=8192, parameters=size, pid=0
    )
    for module in (chat, serving):
        monkeypatch.setattr(module, "ensure_server", lambda *_: running)
    return tiny


@pytest.mark.parametrize("style", CALL_STYLES)
def test_tools_and_results_reach_the_model_as_plain_text(make, server, scripted, style):
    args = {"sql_query": "SELECT 6 * 7 AS product"}
    tagged = says(
        f"<tool_call>{json.dumps({'name': 'query_sqlite', 'arguments': args})}</tool_call>"
    )
    native = style in ("tools", "functions")
    call = tagged if native else calls(style, "query_sqlite", **args)
    server.script(says("data"), call, call, answers(style, "42."))
    answer = make(model=scripted, style=style).ask("Six sevens, by the database?")

    _, _, first, second = server.requests
    assert (answer.text, answer.repairs, answer.model) == ("42.", 0, "local:a/tiny:Q8_0")
    assert not {"tools", "functions"} & first.keys()
    assert "- query_sqlite(sql_query)" in first["messages"][0]["content"]
    assert {message["role"] for message in second["messages"]} == {"system", "user", "assistant"}
    assert "product\n42" in prompt_of(second)
    assert second["messages"][: len(first["messages"])] == first["messages"]


@pytest.mark.parametrize("before", ["", "\n", "I will look, as 1 < 2 and <t> is a tag.\n\n"])
def test_a_call_after_other_text_is_still_a_native_call(make, server, scripted, before):
    server.script(says(before + '<tool_call>{"name": "query_sqlite", "arguments": {}}</tool_call>'))
    assistant = make(model=scripted)
    reply = assistant.chat_model.bind_tools([assistant.tools["query_sqlite"]]).invoke("Go.")

    assert (reply.content, reply.tool_calls[0]["name"]) == (before.lstrip(), "query_sqlite")


@pytest.mark.parametrize("text", ["It ends in <", "a <tool> b", 'Cut off: <tool_call>{"name'])
def test_text_that_only_starts_like_a_call_is_kept_whole(make, server, scripted, text):
    server.script(says(text))
    assistant = make(model=scripted)
    reply = assistant.chat_model.bind_tools([assistant.tools["query_sqlite"]]).invoke("Go.")

    assert (reply.content, reply.tool_calls) == (text, [])


def test_tools_and_functions_send_the_same_requests(make, server, scripted):
    """So one run in the benchmarks stands for both."""
    for style in ("tools", "functions"):
        server.script(says("data"))
        for query in ("SELECT 42", "SELECT 6 * count(*) FROM papers"):
            call = {"name": "query_sqlite", "arguments": {"sql_query": query}}
            server.script(says(f"<tool_call>{json.dumps(call)}</tool_call>"))
        server.script(says("42."))
        assert make(model=scripted, style=style).ask("How many papers?").text == "42."
    assert len(server.requests) == 8
    assert server.requests[:4] == server.requests[4:]


def test_llama_cpp_accepts_each_styles_grammar_and_holds_even_noise_to_it(make, tiny):
    assistant = make(model=tiny, max_tokens=80, max_steps=1, on_limit="force")
    openings = {
        "tools": "<tool_call>",
        "functions": "<tool_call>",
        "react": "Action",
        "json": '{"action"',
    }
    for style, opening in openings.items():
        agent = assistant._session.executor(style).agent

        def ask(agent=agent, **expect):
            bound = agent.style.bind(agent.model, agent.toolbox, Expect(terse=True, **expect))
            return (agent.prompt | bound).invoke({"input": "Hello"})

        assert ask(tools=tuple(assistant.tools), answer=False).content.startswith(opening)
        for tools in (tuple(assistant.tools), ()):
            assert ask(tools=tools).response_metadata["finish_reason"]


def test_llama_cpp_accepts_the_grammar_of_a_guides_first_job(make, tiny):
    answer = make(model=tiny, max_tokens=5).ask("How many papers?")
    assert (answer.status, answer.usage.requests) == ("cut_off", 1)


def test_the_prompts_start_is_the_same_whatever_the_workspace(make, server, scripted, tmp_path):
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / "a.txt").write_text("a")
    database = {"database": tmp_path / "workspace" / "research.db"}
    for workspace in ({}, {"workspace": tmp_path / "other"}):
        server.script(says("other"), answers("react", "Seven."))
        make(model=scripted, **database, **workspace).ask("Which files?")
    _, first, _, second = (request["messages"] for request in server.requests)
    assert first[:-1] == second[:-1] and first[-1] != second[-1]


def test_a_call_that_is_a_step_of_a_plan_is_not_run(make, server, scripted):
    plan = "Plan:\n1. Action: query_sqlite\n2. Action Input: SELECT count(*) FROM papers"
    query = "SELECT count(*) FROM papers WHERE year > 2022"
    server.script(says("data"), says(plan), calls("react", "query_sqlite", sql_query=query))
    server.otherwise = answers("react", "Some.")
    steps = make(model=scripted, style="plan").ask("How many papers since 2023?").steps

    assert (steps[0].observation, steps[1].args) == (plan, {"sql_query": query})


def test_only_a_small_model_is_stopped_before_it_invents_a_result(make, server, scripted):
    server.script(says("data"), answers("react", "NOT FOUND"), answers("react", "Seven."))
    make(model=scripted).ask("How many experiments?")
    make(style="react").ask("How many experiments?")
    assert [request.get("stop") for request in server.requests[1:]] == [["\nObservation:"], None]


def test_a_recording_does_not_say_where_the_model_is_kept(make, tiny, tmp_path):
    record = tmp_path / "run.jsonl"
    make(model=tiny, max_tokens=5, record=record).ask("Hello", style="direct")
    reply = json.loads(record.read_text().splitlines()[1])["replies"][0]
    assert reply["reply"]["response_metadata"]["model_name"] == "a/tiny:Q8_0"


def test_a_page_cannot_be_given_another_tools_arguments(make, server, scripted):
    server.script(says("search"), answers("react", "Room 204."))
    make(model=scripted).ask("Which room does http://127.0.0.1/rooms name?")
    root = server.requests[1]["grammar"].partition("\n")[0]
    assert '(bare | "{" "\\"url_or_filepath\\": "' in root


@pytest.mark.parametrize(
    ("scripted", "guidance", "style"),
    [
        (4 * 10**9, "auto", "react"),
        (9 * 10**9, "auto", "react"),
        (14 * 10**9, "auto", "tools"),
        (14 * 10**9, "on", "react"),
        (10**9, "off", "tools"),
    ],
    indirect=["scripted"],
)
def test_guidance_goes_by_size_unless_it_is_set(make, server, scripted, guidance, style):
    server.otherwise = answers(style, "Seven.")
    assert make(model=scripted, guidance=guidance).ask("How many papers?").style == style
    assert ("heaviest" in prompt_of(server.requests[0])) == (style == "react")


def test_options_and_context_reach_the_embedded_model(make, server, scripted):
    server.otherwise = answers("react", "Seven.")
    assistant = make(model=scripted, model_options={"top_k": 3}, context_tokens=4096)
    assistant.ask("How many papers?")
    assert server.requests[0]["top_k"] == 3
    assert assistant.executor.agent.model.context_tokens == 4096
    with pytest.raises(ResearchAssistantError, match="8,192 tokens"):
        make(model=scripted, context_tokens=9000).ask("How many papers?")


@pytest.mark.parametrize("config", [{"model_type": "smollm3"}, tiny_model.GRANITE])
def test_llama_cpp_runs_each_family(make, hub, tiny, config):
    hub.repos["a/tiny"] = tiny_model.repository(**config)
    assert make(model=tiny, max_tokens=3).ask("Hello", style="direct").usage.output_tokens > 0


def test_a_batch_keeps_the_style_that_auto_meant_when_it_began(make, server, scripted):
    server.script(says("Seven."))
    make(model=scripted, style="tools").batch(["How many?"], name="old")
    assert make(model=scripted).batch(["How many?"], name="old")[0].style == "tools"
    assert len(server.requests) == 1


def test_a_resumed_batch_on_the_default_model_replays(
    make, server, scripted, monkeypatch, tmp_path
):
    weights = chat.fetch_weights(scripted.removeprefix("local:"), lambda _: None)
    monkeypatch.setattr(chat, "fetch_weights", lambda *_: weights)
    server.script(*[says("talk"), says("Seven.")] * 2)
    tape, questions = tmp_path / "r.jsonl", ["Hello", "Thanks"]
    for count in (1, 2):
        make(model="local", record=tape).batch(questions[:count], name="b")
    replayed = make(model="local", replay=tape).batch(questions, name="b")
    assert [answer.text for answer in replayed] == ["Seven."] * 2
