"""The private names of other packages are still where we look for them."""

from langchain_core.messages import HumanMessage
from langchain_openai import ChatOpenAI

from research_assistant.models import internals
from tests.chat_server import says


def test_langchain_still_lists_its_providers():
    assert internals.is_provider("anthropic") and not internals.is_provider("qwen3")
    assert internals.load_provider_class("openai") is ChatOpenAI


def test_langchain_still_builds_a_request_for_either_api():
    for responses, key in ((False, "messages"), (True, "input")):
        chat = ChatOpenAI(model="m", api_key="k", use_responses_api=responses)
        payload = internals.build_payload(chat, [HumanMessage("Hi")], None, {"top_p": 0.5})
        assert (payload[key][0]["content"], payload["top_p"]) == ("Hi", 0.5)


def test_a_plain_request_still_carries_the_key(server):
    server.script(says("Hi."))
    client = ChatOpenAI(base_url=server.url, api_key="k").root_client
    client.post("/chat/completions", body={"model": "m"}, cast_to=str, options=internals.WITH_KEY)
    assert server.headers[0]["Authorization"] == "Bearer k"


def test_a_mixed_copy_still_has_the_private_state():
    class Marked(ChatOpenAI):
        _mark: str = "default"

    chat = Marked(model="m", api_key="k")
    chat._mark = "set"
    copy = internals.copy_with_mixin(type("Mixin", (), {}), chat)
    assert (copy._mark, copy.root_client) == ("set", chat.root_client)
