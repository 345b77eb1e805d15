"""What `doctor` says of a model that cannot call tools, and of a slow one."""

import pytest

from research_assistant.cli import diagnosis
from research_assistant.deadline import Deadline
from research_assistant.events import ignore
from research_assistant.models.model import Model
from research_assistant.settings import Settings
from research_assistant.testing import ScriptedChatModel, tool_call
from tests.chat_server import Failure, says


def finding(server, **settings):
    loaded = Settings.load(model="m", base_url=server.url, **settings)
    return next(diagnosis.diagnose(loaded, ignore))


@pytest.mark.parametrize(("style", "state"), [("auto", "problem"), ("json", "ok")])
def test_a_server_without_tool_calls_has_the_text_styles(server, style, state):
    server.script(Failure(400, "m does not support tools"), says("Pong."))
    found = finding(server, style=style)
    assert found.state == state and "Styles: react, json, code, plan, direct." in found.detail


def test_a_reply_without_the_call_is_said_to_be_so(server):
    server.script(says("Pong."))
    assert "made no tool call" in finding(server).detail


def test_the_embedded_model_gets_one_short_request_and_the_whole_timeout(server, monkeypatch):
    allowed = []

    def reply(messages):
        allowed.append(Deadline.current().remaining)
        return tool_call("ping", text="hi")

    chat = ScriptedChatModel(replies=[reply])
    embedded = Model(chat=chat, name="local:tiny", embedded=True)
    monkeypatch.setattr(diagnosis.Resources, "model", lambda *_: embedded)

    assert "Styles: tools, functions, react" in finding(server, timeout=6000).detail
    assert allowed[0] > 1000 and len(chat.prompts[0][0].content) < 40
