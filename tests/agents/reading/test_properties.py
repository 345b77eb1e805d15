"""What holds for any reply at all."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage
from langchain_core.tools import tool

from research_assistant.agents.decisions import get_first
from research_assistant.agents.parser import ReplyParser
from research_assistant.agents.reading.replies import find_refusal, read_reply
from research_assistant.agents.reading.results import Call, Reading
from research_assistant.agents.reading.thinking import strip_thinking
from research_assistant.agents.reading.toolbox import Toolbox
from research_assistant.agents.style import Round
from research_assistant.agents.styles.registry import _STYLES
from research_assistant.agents.token_stream import TokenStream
from research_assistant.models.wire import RAW_CALLS
from research_assistant.tools.python.inside.host import functions_for
from tests.chat_server import TOOL_STYLES


@tool
def run(code: str) -> str:
    """Run code."""
    return code


@tool
def files(action: str, content: str) -> str:
    """Write a file."""
    return content


@tool
def execute_python_code(code: str) -> str:
    """Run Python."""
    return code


TOOLBOX = Toolbox([run, files, execute_python_code])
STYLES = [_STYLES[name].start() for name in TOOL_STYLES]
ACTION = "Action: run\nAction Input: "
FRAGMENTS = [
    *"{}[]()\"'`\\:,\n\r\t *#：“”",
    *[ACTION, "\nObservation: ", "Final Answer: ", "Thought: ", "\nQuestion: ", "Action: "],
    *["<think>", "</think>", "<tool_call>", "<function=run>", "<parameter=code>", "[TOOL_CALLS]"],
    *['{"action": "run", "action_input": ', '{"name": "run", "arguments": ', '{"code": '],
    *["```", "```python\n", '"""', "\\u", "\\ud83d", "//", "/*", "null", "1", "run(code="],
]
texts = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=12).map("".join)
keys = st.sampled_from(["function", "name", "arguments", "id", "code", "type", "text", "reason"])
junk = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | texts | st.just("text"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=4,
)
quick = settings(derandomize=True, database=None, deadline=None, max_examples=120)


def read(style, message):
    return read_reply(message, TOOLBOX, style.read, style.channel)


def assert_usable(reading):
    assert reading.calls or reading.problem or reading.answer.strip()
    for call in reading.calls:
        assert call.id and isinstance(call.args, dict) and (call.problem or call.tool in TOOLBOX)


@quick
@given(texts)
def test_any_text_is_a_call_an_answer_or_a_problem(text):
    for style in STYLES:
        assert_usable(get_first(ReplyParser(style=style, toolbox=TOOLBOX).parse(text)).reading)
        assert isinstance(style.answer_so_far(text), str)


@quick
@given(junk, st.sampled_from([RAW_CALLS, "function_call", "refusal"]))
def test_junk_in_any_field_is_survived(value, field):
    function = {"name": "run", "arguments": value}
    messages = [
        AIMessage("", additional_kwargs={field: value}),
        AIMessage("", additional_kwargs={RAW_CALLS: [{"id": value, "function": function}]}),
        AIMessage([{"type": "text", "text": value}, {"type": value}]),
        AIMessage("Hi", response_metadata={"finish_reason": value, "incomplete_details": value}),
        AIMessage(json.dumps({"action": "files", "action_input": value})),
        AIMessage(json.dumps({"action": value, "name": "run", "arguments": value})),
    ]
    for message in messages:
        assert find_refusal(message) != ""
        for style in STYLES:
            assert_usable(read(style, message))


@quick
@given(texts)
def test_any_input_comes_back_unchanged_in_every_style(text):
    for call in Call("run", {"code": text}), Call("files", {"action": text, "content": text}):
        round_ = Round(reply=AIMessage(""), reading=Reading(calls=(call,)), observations=("",))
        for style in STYLES:
            (back,) = read(style, style.write_round(round_, TOOLBOX)[0]).calls
            if style.name == "code":
                functions = functions_for(
                    {"run": ["code"], "files": []}, lambda *call: ("value", Call(*call))
                )
                back = eval(back.args["code"], {**functions, "print": lambda value: value})
            assert (back.tool, back.args, back.problem) == (call.tool, call.args, "")


@quick
@given(texts.map(lambda text: f"x{text}y"))
def test_any_code_comes_back_unchanged_in_the_code_style(code):
    style = _STYLES["code"]
    written = style.write_call(Call("execute_python_code", {"code": code}), "", TOOLBOX)
    assert read(style, AIMessage(written)).calls[0].args == {"code": code}


HOSTILE = [
    ("", "```python\n)\n```\n"),
    ("```python\n", " " * 40 + ")``"),
    ("Plan", ":"),
    *[("", unit) for unit in (" ", "{", "[", "`", "<think>", "<tool_call> ", "{a:/*   ")],
    ("", '{"key": "a value that is no action"} '),
    ("", "Action: None" + " " * 40 + "\n"),
    ("", "a Action: aaaaaaaaaaaaaaaaaaaa"),
    ("", "<think>a short thought</think>"),
    ("<function=run>", "<parameter=code>a</parameter>"),
    ('{"action": "run", "action_input": "', '", aaaaaaaa '),
    ('{"action": "Final Answer", "action_input": "', "\\ud83d"),
    (ACTION, "\\'aaaaaa"),
    (ACTION + "'''", "\nObservation: " + "a" * 40),
    (ACTION + "```\n'''", "\n```" + " " * 20),
    ("Final Answer: ", "\nQuestion: " + "a" * 40),
]


@pytest.mark.parametrize(("opening", "unit"), HOSTILE)
def test_a_hostile_megabyte_is_read(opening, unit):
    """Quadratic work on this much text would overrun the suite's timeout."""
    text = opening + unit * (2**20 // len(unit))
    for name in ("tools", "react", "json", "code", "plan"):
        assert_usable(read(_STYLES[name].start(), AIMessage(text)))
        assert len(_STYLES[name].answer_so_far(strip_thinking(text))) <= len(text)


def test_a_streamed_megabyte_is_scanned_a_bounded_number_of_times():
    scanned, events = [], []

    class Counting(type(_STYLES["react"])):
        def answer_so_far(self, text):
            scanned.append(len(text))
            return super().answer_so_far(text)

    relay, pieces = (
        TokenStream(Counting(), events.append),
        ["sixteen letters."] * 2**16,
    )
    for piece in ["Final Answer: ", *pieces]:
        relay.on_llm_new_token(piece)
    relay.close("".join(pieces))

    assert "".join(event.text for event in events) == "".join(pieces)
    assert sum(scanned) < 20 * 2**20
