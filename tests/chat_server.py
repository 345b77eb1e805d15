"""A scripted OpenAI-compatible server on loopback."""

import json
import threading
import time
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise

CALL_STYLES = ["tools", "functions", "react", "json"]
"""The styles in which each reply is just a call or the answer."""
TOOL_STYLES = [*CALL_STYLES, "code", "plan"]
USAGE = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}


@dataclass
class Reply:
    message: dict
    finish_reason: str | None = "stop"
    delay: float = 0
    gate: threading.Event | None = None
    """A streamed reply stops halfway until this is set."""
    usage: dict | None = field(default_factory=USAGE.copy)


@dataclass
class Failure:
    status: int
    message: str = "failed"
    fields: dict = field(default_factory=dict)
    headers: dict = field(default_factory=dict)


@dataclass
class Raw:
    """A reply that is sent exactly as it is given."""

    body: object
    status: int = 200
    content_type: str = "application/json"


def says(text, finish_reason="stop", **extras):
    return Reply({"role": "assistant", "content": text, **extras}, finish_reason)


def native(*calls, **extras):
    """Native calls, each a (name, arguments) pair."""
    tool_calls = [
        {
            "id": f"call_{n}",
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(args)},
        }
        for n, (name, args) in enumerate(calls)
    ]
    return says(None, "tool_calls", tool_calls=tool_calls, **extras)


def calls(style, tool, /, **args):
    if style in ("tools", "plan"):
        return native((tool, args))
    if style == "code":
        code = args["code"] if tool == "execute_python_code" else f"print({tool}(**{args!r}))"
        return says(f"```python\n{code}\n```")
    if style == "functions":
        return says(
            None, "function_call", function_call={"name": tool, "arguments": json.dumps(args)}
        )
    if style == "react":
        written = next(iter(args.values())) if len(args) == 1 else json.dumps(args)
        return says(f"Thought: I need a tool.\nAction: {tool}\nAction Input: {written}")
    return says(json.dumps({"action": tool, "action_input": args}))


def answers(style, text):
    if style == "react":
        return says(f"Thought: I know it now.\nFinal Answer: {text}")
    if style == "json":
        return says(json.dumps({"action": "Final Answer", "action_input": text}))
    return says(text)


def tool_steps(answer):
    """The steps, less the block of code around a call that the `code` style made."""
    steps = [None, *answer.steps]
    return [step for before, step in pairwise(steps) if step.from_code or not _inner(before)]


def _inner(step):
    return step and step.from_code


def prompt_of(request):
    """Everything that the model was sent, as one text."""
    return "\n".join(
        f"{message.get('content') or ''}{message.get('tool_calls', '')}"
        for message in request["messages"]
    )


class ChatServer:
    """Gives its queued replies in order, then asks `otherwise`. A function gets the request."""

    def __init__(self, handler=None, tls=None):
        self.queue, self.requests, self.headers, self.paths = deque(), [], [], []
        self.otherwise = Failure(418, "The script has no more replies.")
        self.stopping = threading.Event()
        self._http = _Server(("127.0.0.1", 0), handler or Handler)
        if tls:
            self._http.socket = tls.wrap_socket(self._http.socket, server_side=True)
        self._http.chat = self
        self.origin = f"http{'s' if tls else ''}://127.0.0.1:{self._http.server_port}"
        self.url = f"{self.origin}/v1"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()

    def script(self, *replies):
        self.queue.extend(replies)

    def wait_for_requests(self, count):
        give_up = time.monotonic() + 60
        while len(self.requests) < count:
            assert time.monotonic() < give_up, f"only {len(self.requests)} requests came"
            time.sleep(0.01)

    def close(self):
        self.stopping.set()
        self._http.shutdown()
        self._http.server_close()


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request, client_address):
        pass  # Clients hang up on purpose.


class Handler(BaseHTTPRequestHandler):
    """Speaks chat completions. A subclass stands in for another API."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def do_POST(self):
        chat = self.server.chat
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        chat.headers.append(self.headers)
        chat.paths.append(self.path)
        chat.requests.append(request)
        reply = self.refusal(request) or (chat.queue.popleft() if chat.queue else chat.otherwise)
        if callable(reply):
            reply = reply(request)
        if isinstance(reply, Raw):
            self.send(reply.status, reply.body, {"Content-Type": reply.content_type})
        elif isinstance(reply, Failure):
            self.send(reply.status, self.error_body(reply), reply.headers)
        elif chat.stopping.wait(reply.delay):
            self.close_connection = True
        else:
            self.answer(request, reply)

    def refusal(self, request):
        return _unpaired(request)

    def error_body(self, failure):
        return {"error": {"message": failure.message, **failure.fields}}

    def answer(self, request, reply):
        if request.get("stream"):
            self._stream(request, reply)
        else:
            choice = {"index": 0, "message": reply.message, "finish_reason": reply.finish_reason}
            self.send(200, {**self.heading(request), "choices": [choice], "usage": reply.usage}, {})

    def heading(self, request):
        return {"model": request["model"]}

    def send(self, status, body, headers):
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def _stream(self, request, reply):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Connection", "close")
        self.end_headers()
        choices = [{"index": 0, "delta": delta} for delta in _deltas(reply.message)]
        choices.append({"index": 0, "delta": {}, "finish_reason": reply.finish_reason})
        events = [{**self.heading(request), "choices": [choice]} for choice in choices]
        if request.get("stream_options"):
            events.append({"choices": [], "usage": reply.usage})
        for number, event in enumerate(events):
            if reply.gate and number == len(events) * 3 // 4:
                reply.gate.wait(30)
            self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())
        self.wfile.write(b"data: [DONE]\n\n")


def _pieces(value):
    if not isinstance(value, str):
        return [value]
    return [value[start : start + 3] for start in range(0, len(value), 3)]


def _deltas(message):
    yield {"role": "assistant", "content": None}
    for key, value in message.items():
        if key not in ("role", "tool_calls", "function_call") and value:
            yield from ({key: piece} for piece in _pieces(value))
    if function := message.get("function_call"):
        yield {"function_call": {"name": function["name"], "arguments": ""}}
        yield from ({"function_call": {"arguments": p}} for p in _pieces(function["arguments"]))
    for index, call in enumerate(message.get("tool_calls", ())):
        opening = {"name": call["function"]["name"], "arguments": ""}
        yield {"tool_calls": [{**call, "index": index, "function": opening}]}
        for piece in _pieces(call["function"]["arguments"]):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}


def _unpaired(request):
    """Like a real server, refuse calls that lack a unique id, JSON arguments or one result."""
    messages = request.get("messages", ())
    asked = [call for message in messages for call in message.get("tool_calls", ())]
    ids = [call["id"] for call in asked]
    results = [m["tool_call_id"] for m in messages if m["role"] == "tool"]
    objects = all(isinstance(json.loads(call["function"]["arguments"]), dict) for call in asked)
    if ids == results and all(ids) and len(set(ids)) == len(ids) and objects:
        return None
    return Failure(418, f"Calls {ids} do not pair with results {results}.")
