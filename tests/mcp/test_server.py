"""`research-assistant mcp`, through the SDK's own client."""

import asyncio
import os
import sys
import threading

from mcp import Client, StdioServerParameters

from tests.chat_server import calls, prompt_of, says


def talk(conversation, sample, home, *flags):
    words = ["mcp", "--workspace", str(sample), "--home", str(home), "--offline", *flags]
    command = StdioServerParameters(
        command=sys.executable, args=["-m", "research_assistant", *words], env=dict(os.environ)
    )

    async def run():
        async with Client(command) as client:
            await conversation(client)

    asyncio.run(run())


def test_the_five_tools_keep_their_guards_and_need_no_model(sample, home):
    (sample / ".env").write_text("SECRET=1")

    async def conversation(client):
        assert [tool.name for tool in (await client.list_tools()).tools] == [
            *("search_academic", "query_sqlite", "manage_files", "fetch_web_page"),
            *("execute_python_code", "ask"),
        ]
        assert "papers" in client.instructions
        rows = await client.call_tool("query_sqlite", {"sql_query": "SELECT count(*) FROM papers"})
        assert not rows.is_error and rows.content[0].text.endswith("7")
        plot = {"code": "import matplotlib.pyplot as plt; plt.plot([1, 2]); print('汉')"}
        text, picture = (await client.call_tool("execute_python_code", plot)).content
        assert "汉" in text.text and picture.mime_type == "image/png"
        for name, args in [
            ("query_sqlite", {"sql_query": "DELETE FROM papers"}),
            ("query_sqlite", {}),
            ("manage_files", {"action": "read", "filepath": ".env"}),
            ("nothing", {}),
        ]:
            assert (await client.call_tool(name, args)).is_error
        asked = await client.call_tool("ask", {"question": "Hello?"})
        assert asked.is_error and "missing.gguf" in asked.content[0].text

    talk(conversation, sample, home, "--model", "local:missing.gguf")


def test_ask_gives_the_answer_with_its_evidence_and_each_stands_alone(sample, home, server):
    count = calls("tools", "query_sqlite", sql_query="SELECT count(*) FROM papers")
    server.script(count, says("There are 7 [1]."), says("Hello."))

    async def conversation(client):
        assert not server.requests
        reply = await client.call_tool("ask", {"question": "How many papers?"})
        assert "There are 7" in reply.content[0].text and "SELECT" in reply.content[0].text
        await client.call_tool("ask", {"question": "Hi"})
        assert "How many papers?" not in prompt_of(server.requests[-1])

    talk(conversation, sample, home, "--model", "scripted", "--base-url", server.url)


def test_a_slow_answer_reports_progress_until_it_comes(sample, home, server):
    heard, enough = [], threading.Event()
    server.script(lambda request: says("Hello." if enough.wait(60) else "Nothing was heard."))

    async def listen(progress, total, message):
        heard.append(progress)
        if len(heard) == 2:
            enough.set()

    async def conversation(client):
        reply = await client.call_tool("ask", {"question": "Hi"}, progress_callback=listen)
        assert reply.content[0].text.startswith("Hello.") and heard[0] < heard[1]

    talk(conversation, sample, home, "--model", "scripted", "--base-url", server.url)
