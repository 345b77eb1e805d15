"""Any agent as an arm: what it is asked, what is seen of it, and how its runs end."""

import asyncio
import json
import math
import threading
from operator import itemgetter
from typing import TypedDict

import pytest
from langchain.agents import create_agent
from langchain_classic.agents import AgentExecutor, create_react_agent, create_tool_calling_agent
from langchain_classic.chains import LLMChain
from langchain_classic.memory import ConversationBufferMemory
from langchain_core.chat_history import InMemoryChatMessageHistory
from langchain_core.messages import AIMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate, PromptTemplate
from langchain_core.runnables import RunnableLambda, RunnablePassthrough
from langchain_core.runnables.history import RunnableWithMessageHistory
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.memory import InMemoryStore

from research_assistant import Answer, ResearchAssistantError, Usage
from research_assistant.runtime.outside.parts import hash_agent
from tests.chat_server import USAGE, Failure, native, prompt_of, says

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

QUESTIONS = [{"question": f"How many in cage {n}?", "expected": 7} for n in "AB"]
TOKENS = USAGE["prompt_tokens"] + USAGE["completion_tokens"]
PRICES = {"input": 2e6, "output": 2e6}


@tool
def count(cage: str) -> str:
    """Count the mice."""
    return "seven mice"


@tool("count")
async def count_later(cage: str) -> str:
    """Count the mice."""
    return "seven mice"


@pytest.fixture
def llm(server):
    def reply(request):
        prompt = prompt_of(request)
        if "Action Input" in prompt:
            acts = "Thought: I must count.\nAction: count\nAction Input: A"
            return says("Final Answer: 7" if "seven mice" in prompt else acts)
        if "seven mice" in prompt or "'count'" not in str(request.get("tools")):
            return says("7")
        return native(("count", {"cage": "A"}), content="I must count.")

    server.otherwise = reply
    return ChatOpenAI(model="mine", base_url=server.url, api_key="none", max_retries=0)


def make_prompt(key="input"):
    slots = [("placeholder", "{history}"), ("human", f"{{{key}}}")]
    return ChatPromptTemplate([*slots, ("placeholder", "{agent_scratchpad}")])


def make_executor(llm, key="input", tools=(count,), **fields):
    agent = create_tool_calling_agent(llm, tools, make_prompt(key))
    return AgentExecutor(agent=agent, tools=list(tools), **fields)


def make_react(llm, **fields):
    text = "{tools} {tool_names} Action Input {history} {input} {agent_scratchpad}"
    agent = create_react_agent(llm, [count], PromptTemplate.from_template(text))
    return AgentExecutor(agent=agent, tools=[count], **fields)


def make_graph(state, node, **options):
    return StateGraph(state).add_node("n", node).add_edge(START, "n").compile(**options)


def make_async_graph(llm):
    async def node(state):
        return {"messages": [await llm.ainvoke(state["messages"])]}

    return make_graph(MessagesState, node)


def make_async_function(llm):
    async def ask(question):
        return await llm.ainvoke(question)

    return ask


def make_with_history(llm):
    shared = InMemoryChatMessageHistory()
    keys = {"input_messages_key": "input", "history_messages_key": "history"}
    return RunnableWithMessageHistory(make_executor(llm), lambda _: shared, **keys)


def remember(**fields):
    return ConversationBufferMemory(return_messages=True, **fields)


class Topic(TypedDict):
    topic: str
    notes: str
    answer: str


class Task(TypedDict):
    task: str
    answer: str


WITH_TOOLS = {
    "executor": make_executor,
    "key": lambda llm: make_executor(llm, "task", return_intermediate_steps=True),
    "memory": lambda llm: make_executor(llm, memory=remember()),
    "wrapped": lambda llm: (
        make_executor(llm, memory=remember()).with_retry() | itemgetter("output")
    ),
    "history": make_with_history,
    "async tool": lambda llm: make_executor(llm, tools=[count_later]),
    "react": lambda llm: make_react(llm, memory=ConversationBufferMemory()),
    "react with no memory": make_react,
    "graph": lambda llm: create_agent(llm, [count]),
    "async graph": lambda llm: create_agent(llm, [count_later]),
    "checkpointer": lambda llm: create_agent(llm, [count], checkpointer=InMemorySaver()),
    "function": lambda llm: lambda q: make_executor(llm).invoke({"input": q}),
}
WITHOUT_TOOLS = {
    "model": lambda llm: llm,
    "chain": lambda llm: make_prompt("topic") | llm | StrOutputParser(),
    "passthrough": lambda llm: {"q": RunnablePassthrough()} | make_prompt("q") | llm,
    "itemgetter": lambda llm: {"q": itemgetter("text")} | make_prompt("q") | llm,
    "lambda": lambda llm: RunnableLambda(lambda x, key="q": x[key]) | llm,
    "bound": lambda llm: llm.bind(temperature=0),
    "classic": lambda llm: LLMChain(llm=llm, prompt=make_prompt("q"), output_key="said"),
    "messages": lambda llm: ChatPromptTemplate([("placeholder", "{messages}")]) | llm,
    "state": lambda llm: make_graph(Task, lambda s: {"answer": llm.invoke(s["task"]).text}),
    "async graph": make_async_graph,
    "async function": make_async_function,
    "async runnable": lambda llm: RunnableLambda(make_async_function(llm)),
}


@pytest.mark.parametrize(
    ("build", "steps"),
    [pytest.param(build, 1, id=name) for name, build in WITH_TOOLS.items()]
    + [pytest.param(build, 0, id=name) for name, build in WITHOUT_TOOLS.items()],
)
def test_an_agent_is_asked_each_question_alone_and_watched(
    make, server, llm, build, steps, request
):
    llm.stream_usage = request.node.callspec.id in ("function", "history")
    agent, assistant = build(llm), make(prices=PRICES)
    comparison = assistant.compare(QUESTIONS, arms={"mine": agent}, name="c")
    assert [(run.answer.text, run.answer.error) for run in comparison.runs] == [("7", None)] * 2
    row = comparison.summary().loc["mine"]
    assert (row.steps, row.tokens) == (steps, (steps + 1) * TOKENS)
    assert row.cost == pytest.approx(2 * row.tokens)
    seen = [(s.tool, s.thought, s.observation) for s in comparison.runs[1].answer.steps]
    assert seen == [("count", "I must count.", "seven mice")] * steps
    last = prompt_of(server.requests[-1])
    assert "cage B" in last and "cage A" not in last
    assistant.compare(QUESTIONS, arms={"mine": agent}, name="c")
    assert len(server.requests) == 2 * (steps + 1)
    assert hash_agent(agent) == hash_agent(build(llm))


def test_the_users_memory_and_checkpointer_are_left_alone(make, llm):
    executor, saver = make_executor(llm, memory=remember()), InMemorySaver()
    executor.memory.save_context({"input": "Hi"}, {"output": "Hello"})
    arms = {"a": executor, "b": create_agent(llm, [count], checkpointer=saver)}
    make().compare(QUESTIONS, arms=arms)
    assert len(executor.memory.chat_memory.messages) == 2 and not list(saver.list(None))


def test_each_question_finds_a_graphs_store_as_it_was(make):
    def node(state, *, store):
        seen = store.get(("cages",), "a").value["mice"]
        store.put(("cages",), "a", {"mice": seen + 1})
        return {"answer": seen}

    (store := InMemoryStore()).put(("cages",), "a", {"mice": 7})
    comparison = make().compare(QUESTIONS, arms={"mine": make_graph(Task, node, store=store)})
    assert list(comparison.to_frame().answer) == ["7", "7"]


def test_the_agents_own_key_is_not_kept(make, server):
    key = "sk-the-agents-own-key"
    server.otherwise = Failure(401, f"Wrong key {key}")
    llm = ChatOpenAI(model="mine", base_url=server.url, api_key=key)
    comparison = make().compare(QUESTIONS[:1], arms={"mine": create_agent(llm)})
    assert "Wrong key ***" in comparison.runs[0].answer.error
    assert math.isnan(comparison.summary().tokens["mine"])


def test_a_renamed_agent_keeps_its_runs_and_another_does_not_take_them(make, server, llm):
    for name, text, requests in [
        ("a", "Be brief.", 2),
        ("b", "Be brief.", 2),
        ("c", "Be slow.", 4),
    ]:
        make().compare(QUESTIONS, arms={name: create_agent(llm, system_prompt=text)}, name="c")
        assert len(server.requests) == requests


def test_another_prompt_model_or_tool_is_another_agent(llm):
    other = llm.model_copy(update={"model_name": "other"})
    agents = [
        *(create_agent(llm, [count], system_prompt=text) for text in ("Be brief.", "Be slow.")),
        *(create_agent(model, tools) for model in (llm, other) for tools in ([], [count])),
        *(make_executor(llm), make_executor(other), make_executor(llm, max_iterations=2)),
    ]
    assert len(set(map(hash_agent, agents))) == len(agents)


@pytest.mark.parametrize(
    "reply",
    [
        "7",
        7,
        7.0,
        AIMessage("7"),
        {"output": 7},
        {"said": "7"},
        {"messages": [("ai", "7")]},
        Answer(question="", text="7", status="answered"),
    ],
    ids=lambda reply: type(reply).__name__,
)
def test_what_cannot_be_seen_is_not_zero(make, tmp_path, reply):
    comparison = make().compare(QUESTIONS, arms={"mine": lambda _: reply})
    summary, frame = comparison.summary(), comparison.to_frame()
    assert summary.accuracy["mine"] == 1 and math.isnan(comparison.usage.input_tokens)
    assert summary[["steps", "tokens", "cost", "total_cost", "repairs"]].isna().all(axis=None)
    assert frame[["steps", "tokens", "input_tokens", "cost"]].isna().all(axis=None)
    text = comparison.save(tmp_path / "c.jsonl").read_text()
    assert json.loads(text.splitlines()[0])["tokens"] is None and "NaN" not in text
    report = comparison.save(tmp_path / "c.html").read_text()
    assert "nan" not in report and "0 tokens" not in report
    assert comparison.plot().axes[1].get_xlabel() == "Seconds per run"


def test_an_answers_own_usage_counts(make):
    answer = Answer(question="", text="7", status="answered", usage=Usage(input_tokens=5))
    assert make().compare(QUESTIONS, arms={"mine": lambda _: answer}).usage.input_tokens == 10


def test_an_exception_is_that_runs_error_and_is_asked_again(make, llm):
    failures = [ResearchAssistantError("Down.")]

    def ask(question):
        if failures:
            raise failures.pop()
        return llm.invoke(question)

    first, second = (make().compare(QUESTIONS, arms={"mine": ask}, name="c") for _ in range(2))
    assert list(first.to_frame().status) == ["error", "answered"]
    assert "Down." in first.runs[0].answer.error and list(second.to_frame().tokens) == [TOKENS] * 2


def test_limits_and_empty_replies_are_no_answers(make, server, llm):
    server.otherwise = native(("count", {"cage": "A"}))
    arms = {
        "executor": make_executor(llm, max_iterations=2),
        "graph": create_agent(llm, [count]).with_config(recursion_limit=4),
        "costly": {"agent": create_agent(llm, [count]), "max_cost": 1, "prices": PRICES},
        "empty": lambda _: None,
        "caller": llm,
    }
    frame = make().compare(QUESTIONS[:1], arms=arms).to_frame()
    assert list(frame.status) == ["step_limit", "step_limit", "budget", "error", "error"]
    assert list(frame.steps[:2]) == [2, 2] and set(frame.answer) == {""}


def test_a_call_of_an_unknown_tool_is_a_failed_step(make, server, llm):
    for agent in (make_executor(llm), create_agent(llm, [count])):
        server.script(native(("weigh", {})), says("7"))
        (run,) = make().compare(QUESTIONS[:1], arms={"mine": agent}).runs
        assert [(step.tool, step.fault) for step in run.answer.steps] == [("weigh", "format")]


def test_the_timeout_and_an_interrupt_hold(make):
    async def sleep(question):
        await asyncio.sleep(1000)

    async def interrupt(question):
        raise KeyboardInterrupt

    never, assistant = threading.Event(), make(timeout=0.3)
    with pytest.raises(KeyboardInterrupt):
        make().compare(QUESTIONS, arms={"mine": interrupt})
    frame = assistant.compare(
        QUESTIONS[:1], arms={"a": sleep, "b": lambda _: never.wait()}
    ).to_frame()
    never.set()
    assert list(frame.status) == ["timeout"] * 2


def test_a_run_that_timed_out_is_asked_again_with_more_time(make):
    gate = threading.Event()
    arms = {"mine": lambda _: gate.wait() and 7}
    first = make(timeout=0.2).compare(QUESTIONS[:1], arms=arms, name="c")
    gate.set()
    second = make(timeout=60).compare(QUESTIONS[:1], arms=arms, name="c")
    assert [c.runs[0].answer.status for c in (first, second)] == ["timeout", "answered"]


def test_a_reply_is_read_as_the_output_type(make, server, llm):
    arms = {"model": llm, "number": lambda _: 7, "prose": lambda _: "About seven or so"}
    runs = make().compare(QUESTIONS[:1], arms=arms, output=int).runs
    assert [run.answer.value for run in runs] == [7, 7, None] and runs[2].answer.status == "invalid"
    assert "a whole number" in prompt_of(server.requests[0])


def test_an_unclear_input_or_output_is_refused(make):
    with pytest.raises(ResearchAssistantError, match=r"`mine`.*`topic`, `notes`"):
        make().compare(QUESTIONS, arms={"mine": make_graph(Topic, lambda state: state)})
    with pytest.raises(ResearchAssistantError, match=r"`mine`.*`a`, `b`"):
        make().compare(QUESTIONS, arms={"mine": lambda _: {"a": 7, "b": 8}})


def test_another_assistant_is_an_arm_and_is_not_changed(make, server, llm, tmp_path):
    other, changed = make(instructions="Be gentle.", home=tmp_path / "other"), make()
    other.ask("Is cage Z clean?")
    changed.executor.tools.append(count)
    for arm in (other, other, {"agent": other, "version": "2"}):
        comparison = make().compare(QUESTIONS, arms={"other": arm, "changed": changed}, name="c")
    prompts = list(map(prompt_of, server.requests[1:]))
    assert sum("Be gentle" in prompt for prompt in prompts) == 4
    assert not any("cage Z" in p or ("cage A" in p and "cage B" in p) for p in prompts)
    assert list(comparison.summary().steps) == [0, 1]
    assert (len(other.history), len(changed.history)) == (1, 0)


def test_lent_tools_are_fresh_and_cannot_see_the_expected_answers(make, sample):
    assistant, path = make(), sample / "questions.csv"
    path.write_text("question,expected\nFirst?,walrus\nSecond?,walrus\n")
    tools = assistant.tools

    def ask(question):
        seen = tools["execute_python_code"].invoke({"code": "print('x' in dir()); x = 1"})
        return seen + tools["manage_files"].invoke({"action": "read", "filepath": path.name})

    for run in assistant.compare(path, arms={"mine": ask}).runs:
        assert run.answer.text.startswith("False") and "walrus" not in run.answer.text
        assert [step.failed for step in run.answer.steps] == [False, True]


@pytest.mark.parametrize("ours", [{}, {"ours": {}}])
def test_a_recorded_run_is_replayed_with_no_model(make, server, llm, tmp_path, ours):
    def compare(**settings):
        assistant = make(**settings)
        model, tools = assistant.chat_model, [count, *assistant.tools.values()]
        arms = {"a": make_executor(model, tools=tools), "b": create_agent(model, tools), "c": len}
        return assistant.compare(QUESTIONS, arms=ours | arms, name="c", repeats=2)

    live = compare(record=tmp_path / "r.jsonl")
    asked = len(server.requests)
    replayed = compare(replay=tmp_path / "r.jsonl", model="local")
    assert replayed.to_frame().equals(live.to_frame()) and len(server.requests) == asked
    assert live.summary().tokens["a"] == live.summary().tokens["b"] == 2 * TOKENS
    assert replayed.runs[-5].answer.steps == live.runs[-5].answer.steps != ()


def test_a_function_goes_to_a_cluster_and_a_live_model_does_not(make, llm):
    from distributed import Client

    with Client(processes=False, n_workers=1, dashboard_address=None) as client:
        comparison = make().compare(QUESTIONS, arms={"mine": lambda _: 7}, cluster=client)
        assert comparison.summary().accuracy["mine"] == 1
        with pytest.raises(ResearchAssistantError, match="`mine` cannot travel"):
            make().compare(QUESTIONS, arms={"mine": llm}, cluster=client)
