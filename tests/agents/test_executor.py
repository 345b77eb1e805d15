"""What users know of LangChain's `AgentExecutor` holds for ours; our agent runs under theirs."""

import asyncio
import inspect
import warnings

import pytest
from langchain_classic import memory as memories
from langchain_classic.agents import AgentExecutor
from langchain_core.agents import AgentAction, AgentFinish
from langchain_core.callbacks import BaseCallbackHandler, CallbackManager
from langchain_core.exceptions import OutputParserException
from langchain_core.language_models import FakeListLLM
from langchain_core.tools import tool

from research_assistant import ResearchAssistantError
from research_assistant.agents.executor import ResearchExecutor
from tests.chat_server import CALL_STYLES, Failure, answers, calls, native, prompt_of, says

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
every_style = pytest.mark.parametrize("style", [*CALL_STYLES, "plan"])


def select(style, value):
    return calls(style, "query_sqlite", sql_query=f"SELECT {value} + 1000 AS n")


def stock(assistant, **fields):
    return AgentExecutor(agent=assistant.executor.agent, tools=assistant.executor.tools, **fields)


@tool
def shout(text: str) -> str:
    """Shout."""
    return text.upper()


@every_style
@pytest.mark.parametrize("guidance", ["off", "on"])
@pytest.mark.parametrize("how", ["invoke", "ainvoke"])
def test_under_a_stock_executor_the_model_sees_schema_and_results(
    make, server, style, guidance, how
):
    server.script(select(style, 1), select(style, 2), answers(style, "Done."))
    result = getattr(stock(make(style=style, guidance=guidance)), how)({"input": "Go."})

    assert (asyncio.run(result) if how == "ainvoke" else result)["output"] == "Done."
    assert all(text in prompt_of(server.requests[-1]) for text in ("papers(", "n\n1001", "n\n1002"))


def test_direct_runs_under_a_stock_executor_with_its_memory(make, server):
    server.script(says("Blue."), says("Blue, I said."))
    executor = stock(make(style="direct"), memory=memories.ConversationBufferMemory())
    assert executor.invoke({"input": "Pick a colour."})["output"] == "Blue."
    executor.invoke({"input": "Which?"})
    assert "Pick a colour." in prompt_of(server.requests[1])


@every_style
def test_a_stock_executor_runs_no_bad_call_and_handles_bad_replies_its_own_way(make, server, style):
    bad = calls(style, "manage_files", action="write", filepath="a.txt", text="lost")
    server.script(says(""), bad, answers(style, "Done."), says(""))
    assistant = make(style=style)

    assert stock(assistant, handle_parsing_errors=True).invoke("Go.")["output"] == "Done."
    assert "was empty" in prompt_of(server.requests[2])
    assert "no argument `text`" in prompt_of(server.requests[2])
    with pytest.raises(ValueError, match="output parsing error"):
        stock(assistant).invoke("Go.")


@every_style
def test_plan_takes_steps_that_were_written_by_hand(make, server, style):
    server.script(answers(style, "Seven."))
    step = AgentAction("query_sqlite", {"sql_query": "SELECT 7"}, ""), "the count is 7"
    finish = make(style=style).executor.agent.plan([step], input="How many?")
    assert isinstance(finish, AgentFinish) and finish.return_values == {"output": "Seven."}
    assert "the count is 7" in prompt_of(server.requests[0])


@pytest.mark.parametrize(
    "options", [{}, {"memory_key": "chat_history", "return_messages": True}], ids=["text", "list"]
)
def test_a_window_memory_is_read_written_and_reset(make, server, options):
    server.otherwise = says("Noted.")
    assistant = make()
    assistant.executor.memory = memory = memories.ConversationBufferWindowMemory(k=1, **options)
    with warnings.catch_warnings(action="error", category=UserWarning):
        assistant.executor.invoke({"input": "First."})
        assistant.ask("Second.")
        assistant.ask("Third.", style="react")

    assert "First." in prompt_of(server.requests[1]) and "Second." in prompt_of(server.requests[2])
    assert "First." not in prompt_of(server.requests[2])
    assert len(memory.chat_memory.messages) == 6 and len(assistant.history) == 3
    assistant.reset()
    assert memory.chat_memory.messages == []


@pytest.mark.parametrize(
    "memory",
    [
        lambda llm: memories.ConversationSummaryMemory(llm=llm),
        lambda llm: memories.ConversationSummaryMemory(llm=llm, return_messages=True),
        lambda llm: memories.ConversationEntityMemory(llm=llm),
        lambda llm: memories.SimpleMemory(memories={"facts": "Wolves"}),
        lambda llm: memories.CombinedMemory(
            memories=[
                memories.ConversationStringBufferMemory(memory_key="lines", input_key="input"),
                memories.ConversationSummaryMemory(llm=llm, input_key="input"),
            ]
        ),
    ],
)
def test_any_classic_memory_reaches_the_model(make, server, memory):
    server.otherwise = says("Noted.")
    assistant = make()
    assistant.executor.memory = memory(FakeListLLM(responses=["Wolves"]))
    assistant.ask("First.")
    assistant.ask("Second.")
    assert "Wolves" in prompt_of(server.requests[1])


def test_with_no_memory_each_question_stands_alone(make, server):
    server.otherwise = says("Noted.")
    assistant = make()
    assistant.executor.memory = None
    assistant.ask("First.")
    assistant.executor.invoke({"input": "Second.", "chat_history": [("human", "Given.")]})
    assert "First." not in prompt_of(server.requests[1])
    assert server.requests[1]["messages"][1] == {"role": "user", "content": "Given."}


@every_style
def test_an_appended_tool_is_offered_and_run_and_a_removed_one_is_not(make, server, style):
    server.script(calls(style, "shout", text="hey"), select(style, 1), answers(style, "Done."))
    assistant = make(style=style)
    assistant.executor.tools.append(shout)
    assistant.executor.tools.remove(assistant.tools["query_sqlite"])
    shouted, removed = assistant.ask("Go.").steps

    assert "Shout." in str(server.requests[0]) and "query_sqlite" not in str(server.requests[0])
    assert shouted.observation == "[1]\nHEY" and "no tool `query_sqlite`" in removed.observation


@every_style
@pytest.mark.parametrize(
    ("handler", "told"),
    [
        (True, "Error: Your reply was empty. Use a tool, or give the answer."),
        ("Try again.", "Try again."),
        (lambda error: str(isinstance(error, OutputParserException)), "True"),
    ],
)
def test_handle_parsing_errors_sets_what_the_model_is_told(make, server, style, handler, told):
    server.script(says(""), answers(style, "Done."))
    assistant = make(style=style)
    assistant.executor.handle_parsing_errors = handler
    assert assistant.ask("Go.").text == "Done."
    assert server.requests[1]["messages"][-1]["content"] == told


@pytest.mark.parametrize("reply", [says(""), native(("query_sqlite", {"sql": 1, "or": 2}))])
def test_handle_parsing_errors_false_raises(make, server, reply):
    server.script(reply)
    executor = make().executor
    executor.handle_parsing_errors = False
    with pytest.raises(ValueError, match="output parsing error"):
        executor.invoke({"input": "Go."})


@every_style
@pytest.mark.parametrize("trim", [1, lambda steps: steps[-1:]])
def test_trimming_hides_steps_from_the_model_only(make, server, style, trim):
    server.script(select(style, 1), select(style, 2), answers(style, "Done."))
    executor = make(style=style).executor
    executor.trim_intermediate_steps, executor.return_intermediate_steps = trim, True
    result = executor.invoke({"input": "Go."})

    assert "1002" in prompt_of(server.requests[2]) and "1001" not in prompt_of(server.requests[2])
    assert [text[-4:] for _, text in result["intermediate_steps"]] == ["1001", "1002"]
    assert len(result["answer"].steps) == 2


def test_trimming_through_a_reply_leaves_calls_paired_and_can_edit_results(make, server):
    both = native(*[("query_sqlite", {"sql_query": f"SELECT {n}"}) for n in (71, 72)])
    server.script(both, says("Done."))
    executor = make().executor
    executor.trim_intermediate_steps = lambda steps: [(step[0], "edited") for step in steps[-1:]]
    assert executor.invoke("Go.")["output"] == "Done."
    assert "SELECT 71" not in prompt_of(server.requests[1])
    assert server.requests[1]["messages"][-1]["content"] == "edited"


@every_style
def test_verbose_shows_each_call_its_result_and_the_answer(make, server, capsys, style):
    server.script(select(style, 1), answers(style, "All done."))
    assistant = make(style=style)
    assistant.executor.verbose = True
    assistant.ask("Go.")
    shown = capsys.readouterr().out
    assert [shown.count(t) for t in ("query_sqlite", "SELECT 1 +", "1001", "All done.")] == [1] * 4


def test_name_tags_metadata_and_callbacks_reach_the_run(make, server):
    seen = []

    class Watcher(BaseCallbackHandler):
        def on_chain_start(self, serialized, inputs, *, name, tags, metadata, **_):
            seen.append((name, tags, metadata["who"]))

    server.script(says("Done."))
    executor = (assistant := make()).executor
    executor.name, executor.tags, executor.metadata = "mine", ["a"], {"who": "me"}
    executor.callbacks = [Watcher()]
    assistant.ask("Go.")
    assert seen == [("mine", ["a"], "me")]


def test_iter_goes_a_step_at_a_time_and_can_be_left(make, server):
    server.script(select("tools", 1), select("tools", 2), says("Done."))
    executor = make().executor
    assert "1001" in next(iter(executor.iter("Left.")))["intermediate_step"][0][1]
    assert len(server.requests) == 1
    assert len(list(executor.iter("Go."))[-1]["answer"].steps) == 1


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("agent", object()),
        ("callback_manager", CallbackManager([])),
        ("early_stopping_method", "ask"),
        ("handle_parsing_errors", 3),
        ("trim_intermediate_steps", "all"),
        ("memory", lambda: memories.ConversationBufferMemory(input_key="question")),
        ("tools", [shout, shout]),
    ],
)
def test_what_cannot_be_honoured_is_refused_before_any_request(make, server, field, value):
    executor = make().executor
    setattr(executor, field, value() if inspect.isfunction(value) else value)
    with pytest.raises(ResearchAssistantError, match=field):
        executor.invoke({"input": "Go."})
    assert server.requests == []


def test_langchain_has_no_field_that_these_tests_have_not_met():
    assert set(AgentExecutor.model_fields) == {
        *("name", "memory", "callbacks", "verbose", "tags", "metadata", "callback_manager"),
        *("agent", "tools", "return_intermediate_steps", "max_iterations", "max_execution_time"),
        *("early_stopping_method", "handle_parsing_errors", "trim_intermediate_steps"),
    }


@pytest.mark.parametrize(
    "name", ["_iter_next_step", "_should_continue", "_get_tool_return", "_consume_next_step"]
)
def test_the_private_hooks_that_we_override_have_not_moved(name):
    ours, theirs = (inspect.signature(getattr(c, name)) for c in (ResearchExecutor, AgentExecutor))
    assert list(ours.parameters) == list(theirs.parameters)
    assert callable(AgentExecutor._prepare_intermediate_steps)


def test_under_a_stock_executor_a_failing_server_raises_our_error(make, server):
    server.otherwise = Failure(400, "The request is malformed.")

    with pytest.raises(ResearchAssistantError, match="malformed"):
        stock(make()).invoke("Go.")


def test_verify_can_be_changed_on_the_executor(make, server):
    server.script(select("tools", 1), says("It is 4321."), says("It is 1001."))
    assistant = make(style="tools")
    assistant.executor.verify = "repair"

    assert assistant.ask("Go.").text == "It is 1001."
