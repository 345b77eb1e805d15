"""A chat server in a process of its own, so that its work is not counted as the client's."""

import asyncio
import json
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import get_context
from multiprocessing.connection import Connection

USAGE = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
ANSWER = "The most cited paper has 95,000 citations [1]."


def reply_to(request: dict, tool: str, calls: list[dict]) -> tuple[dict, str]:
    """One call for each set of arguments, and then the answer."""
    made = sum(message["role"] == "tool" for message in request["messages"])
    if made == len(calls):
        return {"role": "assistant", "content": ANSWER}, "stop"
    function = {"name": tool, "arguments": json.dumps(calls[made])}
    call = {"index": 0, "id": f"call_{made}", "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call]}, "tool_calls"


def encode(request: dict, message: dict, reason: str) -> bytes:
    part = "delta" if request.get("stream") else "message"
    choice = {"index": 0, part: message, "finish_reason": reason}
    body = json.dumps({"id": "1", "model": "scripted", "choices": [choice], "usage": USAGE})
    kind = "application/json"
    if request.get("stream"):
        body, kind = f"data: {body}\n\ndata: [DONE]\n\n", "text/event-stream"
    head = f"HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\nContent-Length: {len(body)}\r\n\r\n"
    return (head + body).encode()


def serve(parent: Connection, delay: float, tool: str, calls: list[dict]) -> None:
    async def talk(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while True:
                head = (await reader.readuntil(b"\r\n\r\n")).lower()
                length = int(head.partition(b"content-length:")[2].split()[0])
                request = json.loads(await reader.readexactly(length))
                await asyncio.sleep(delay)
                writer.write(encode(request, *reply_to(request, tool, calls)))
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    async def listen() -> None:
        server = await asyncio.start_server(talk, "127.0.0.1", 0, backlog=512)
        parent.send(server.sockets[0].getsockname()[1])
        await server.serve_forever()

    asyncio.run(listen())


@contextmanager
def scripted_server(delay: float, tool: str, calls: list[dict]) -> Iterator[str]:
    """Its `base_url`."""
    context = get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=serve, args=(theirs, delay, tool, calls), daemon=True)
    process.start()
    try:
        yield f"http://127.0.0.1:{ours.recv()}/v1"
    finally:
        process.kill()
