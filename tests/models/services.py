"""Stand-ins for the hosted services, which refuse what the real ones refuse.

Each is scripted like `ChatServer`, and sends those replies in its own API's form.
"""

import json
import re

from tests.chat_server import Failure, Handler, Raw

KEY = "key-of-the-test-0123456789"
SIGNATURE = "c2lnbmVk"


def events(items):
    """Server-sent events, each named for its type if it has one."""
    names = [f"event: {item['type']}\n" if "type" in item else "" for item in items]
    text = "".join(f"{name}data: {json.dumps(i)}\n\n" for name, i in zip(names, items, strict=True))
    return Raw(text, content_type="text/event-stream")


def _calls(reply):
    for call in reply.message.get("tool_calls", ()):
        yield call["id"], call["function"]["name"], json.loads(call["function"]["arguments"])


def _halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]] if text else []


class _Service(Handler):
    def send_raw(self, raw):
        self.send(raw.status, raw.body, {"Content-Type": raw.content_type})


class OpenAI(_Service):
    """Chat completions and Responses, at OpenAI's paths and at Azure's.

    A model with "reasoner" or "gpt-6" in its name reasons: it takes no temperature, and takes
    tools only through Responses.
    """

    CHAT = {"model", "messages", "stream", "stream_options", "tools", "tool_choice", "functions"}
    CHAT |= {"function_call", "temperature", "top_p", "max_tokens", "max_completion_tokens"}
    CHAT |= {"response_format", "reasoning_effort", "stop", "seed"}
    RESPONSES = {"model", "input", "stream", "tools", "tool_choice", "temperature", "top_p", "text"}
    RESPONSES |= {"max_output_tokens", "reasoning", "store", "include"}

    def refusal(self, request):
        if KEY not in (self.headers["api-key"], self.headers.get("Authorization", "")[7:]):
            return Failure(401, "Incorrect API key provided.")
        paths = (
            r"(/openai)?/v1/(chat/completions|responses)(\?api-version=preview)?"
            r"|/openai/deployments/[\w.-]+/chat/completions\?api-version=[\d-]+"
        )
        if not re.fullmatch(paths, self.path):
            return Failure(404, "Resource not found")
        responses, reasons = (
            "/responses" in self.path,
            re.search("reasoner|gpt-6", request["model"]),
        )
        for name in request.keys() - (self.RESPONSES if responses else self.CHAT):
            return Failure(400, f"Unknown parameter: '{name}'.")
        if reasons and "temperature" in request:
            return Failure(400, "Unsupported parameter: 'temperature' is not supported.")
        if responses:
            return self._responses_refusal(request, reasons)
        if reasons and request.keys() & {"tools", "functions"}:
            return Failure(
                400,
                f"Function tools with reasoning_effort are not supported for {request['model']} in "
                "/v1/chat/completions. To use function tools, use /v1/responses or set "
                "reasoning_effort to 'none'.",
            )
        return super().refusal(request)

    def _responses_refusal(self, request, reasons):
        if not reasons and request.get("include"):
            return Failure(400, "Encrypted content is not supported with this model.")
        items = request["input"]
        asked, results = (
            [item["call_id"] for item in items if item["type"] == kind]
            for kind in ("function_call", "function_call_output")
        )
        if asked != results or len(set(asked)) < len(asked):
            return Failure(400, f"No tool output found for function call {asked}.")
        for item in items:
            if request.get("store") is False and "id" in item and "encrypted_content" not in item:
                return Failure(404, f"Item with id '{item['id']}' not found.")
        if any("name" not in tool for tool in request.get("tools", ())):
            return Failure(400, "Missing required parameter: 'tools[0].name'.")
        return None

    def answer(self, request, reply):
        if "input" not in request:
            return super().answer(request, reply)
        thought = {"type": "reasoning", "id": "rs_1", "summary": []}
        output = [thought | ({"encrypted_content": SIGNATURE} if request.get("include") else {})]
        if text := reply.message["content"]:
            content = [{"type": "output_text", "text": text, "annotations": []}]
            output.append(
                {"type": "message", "id": "msg_1", "role": "assistant", "content": content}
            )
        for call_id, name, args in _calls(reply):
            call = {"call_id": call_id, "name": name, "arguments": json.dumps(args)}
            output.append({"type": "function_call", "id": f"fc_{call_id}", **call})
        usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
        response = {"id": "resp_1", "model": request["model"], "output": output, "usage": usage}
        response["status"] = {"length": "incomplete", "error": "failed"}.get(
            reply.finish_reason, "completed"
        )
        if reply.finish_reason == "length":
            response["incomplete_details"] = {"reason": "max_output_tokens"}
        if not request.get("stream"):
            return self.send_raw(Raw(response))
        stream = [{"type": "response.output_text.delta", "delta": half} for half in _halves(text)]
        if reply.finish_reason:
            stream.append({"type": f"response.{response['status']}", "response": response})
        return self.send_raw(events(stream))


class Anthropic(_Service):
    """The Messages API. Only the models of the fourth generation take a temperature."""

    def refusal(self, request):
        if KEY not in (self.headers["x-api-key"], self.headers.get("Authorization", "")[7:]):
            return Failure(401, "invalid x-api-key")
        if "temperature" in request and "-4-5" not in request["model"]:
            return Failure(400, "`temperature` is deprecated for this model.")
        if json.dumps(request).count('"cache_control"') > 4:
            return Failure(400, "A maximum of 4 blocks with cache_control may be provided.")
        lists = [m["content"] for m in request["messages"] if isinstance(m["content"], list)]
        blocks = [block for content in lists for block in content]
        asked = [block["id"] for block in blocks if block["type"] == "tool_use"]
        if asked != [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]:
            return Failure(400, "`tool_use` ids were found without `tool_result` blocks.")
        for content in lists:
            calls = any(block["type"] == "tool_use" for block in content)
            if calls and content[0].get("signature") != SIGNATURE:
                return Failure(400, "Expected `thinking`, but found `tool_use`.")
        return None

    def error_body(self, failure):
        return {"type": "error", "error": {"type": "api_error", "message": failure.message}}

    def answer(self, request, reply):
        blocks = [{"type": "text", "text": text} for text in [reply.message["content"]] if text]
        calls = [{"type": "tool_use", "id": i, "name": n, "input": a} for i, n, a in _calls(reply)]
        if calls:
            blocks = [
                {"type": "thinking", "thinking": "Hm.", "signature": SIGNATURE},
                *blocks,
                *calls,
            ]
        endings = {"stop": "end_turn", "tool_calls": "tool_use", "length": "max_tokens"}
        ending = {"stop_reason": endings.get(reply.finish_reason)}
        usage = {"input_tokens": 100, "output_tokens": 10}
        message = {"type": "message", "id": "msg_1", "role": "assistant", "usage": usage}
        message["model"] = request["model"]
        if not request.get("stream"):
            return self.send_raw(Raw({**message, "content": blocks, **ending}))
        stream = [{"type": "message_start", "message": {**message, "content": []}}]
        for index, block in enumerate(blocks):
            empty, deltas = self._in_pieces(block)
            stream.append({"type": "content_block_start", "index": index, "content_block": empty})
            stream += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
            stream.append({"type": "content_block_stop", "index": index})
        if reply.finish_reason == "error":
            overloaded = {"type": "overloaded_error", "message": "Overloaded"}
            stream.append({"type": "error", "error": overloaded})
        elif reply.finish_reason:
            stream.append({"type": "message_delta", "delta": ending, "usage": usage})
            stream.append({"type": "message_stop"})
        return self.send_raw(events(stream))

    def _in_pieces(self, block):
        if block["type"] == "text":
            deltas = [{"type": "text_delta", "text": half} for half in _halves(block["text"])]
            return block | {"text": ""}, deltas
        if block["type"] == "thinking":
            deltas = [
                {"type": f"{key}_delta", key: block[key]} for key in ("thinking", "signature")
            ]
            return block | {"thinking": "", "signature": ""}, deltas
        halves = _halves(json.dumps(block["input"]))
        deltas = [{"type": "input_json_delta", "partial_json": half} for half in halves]
        return block | {"input": {}}, deltas


class Gemini(_Service):
    """The generateContent API, which wants a call's thought signature back."""

    def refusal(self, request):
        if self.headers["x-goog-api-key"] != KEY:
            return Failure(400, "API key not valid. Please pass a valid API key.")
        parts = [part for content in request["contents"] for part in content["parts"]]
        asked = [part for part in parts if "functionCall" in part]
        if len(asked) != sum("functionResponse" in part for part in parts):
            return Failure(400, "The number of function responses must equal that of the calls.")
        if asked and asked[0].get("thoughtSignature") != SIGNATURE:
            return Failure(400, "Function call is missing a thought_signature.")
        return None

    def error_body(self, failure):
        status = {400: "INVALID_ARGUMENT", 429: "RESOURCE_EXHAUSTED"}.get(failure.status, "UNKNOWN")
        error = {"code": failure.status, "message": failure.message, "status": status}
        return {"error": error | failure.fields}

    def answer(self, request, reply):
        parts = [{"text": half} for half in _halves(reply.message["content"])]
        for _, name, args in _calls(reply):
            parts.append(
                {"functionCall": {"name": name, "args": args}, "thoughtSignature": SIGNATURE}
            )
        endings = {"stop": "STOP", "tool_calls": "STOP", "length": "MAX_TOKENS", "error": "OTHER"}
        ending = {"finishReason": endings.get(reply.finish_reason, reply.finish_reason)}
        usage = {"promptTokenCount": 100, "candidatesTokenCount": 4, "thoughtsTokenCount": 6}

        def response(parts, **candidate):
            candidate["content"] = {"role": "model", "parts": parts}
            model = re.search(r"models/([^:]+)", self.path)[1]
            return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": model}

        if "stream" not in self.path:
            return self.send_raw(Raw(response(parts, **ending)))
        early = [response([part]) for part in parts[:-1]]
        return self.send_raw(events([*early, response(parts[-1:], **ending)]))


class Ollama(_Service):
    """Its own API and its compatible one. What does not fit the context is dropped unsaid."""

    DEFAULT_CONTEXT, TRAINED_CONTEXT = 4096, 32_768

    def refusal(self, request):
        chat = self.server.chat
        asked = request.get("options", {}).get("num_ctx", self.DEFAULT_CONTEXT)
        context = min(asked, getattr(chat, "trained_context", self.TRAINED_CONTEXT))
        chat.loaded = {"name": f"{request['model']}:latest", "context_length": context}
        while len(request["messages"]) > 2 and len(json.dumps(request)) > 4 * context:
            del request["messages"][1]

    def do_GET(self):
        self.server.chat.paths.append(self.path)
        self.send(200 if self.path == "/api/ps" else 404, {"models": [self.server.chat.loaded]}, {})

    def heading(self, request):
        return {"model": request["model"], "system_fingerprint": "fp_ollama"}

    def error_body(self, failure):
        return super().error_body(failure) if "/v1/" in self.path else {"error": failure.message}

    def answer(self, request, reply):
        if "/v1/" in self.path:
            return super().answer(request, reply)
        messages = [{"content": half} for half in _halves(reply.message["content"])]
        for _, name, args in _calls(reply):
            call = {"function": {"name": name, "arguments": args}}
            messages.append({"content": "", "tool_calls": [call]})
        lines = [{"message": {"role": "assistant", **m}, "done": False} for m in messages]
        if reply.finish_reason == "error":
            lines.append({"error": "model runner has unexpectedly stopped"})
        elif reply.finish_reason:
            last = {"message": {"role": "assistant", "content": ""}, "done": True}
            last["done_reason"] = "length" if reply.finish_reason == "length" else "stop"
            lines.append(last | {"prompt_eval_count": 100, "eval_count": 10})
        text = "".join(f"{json.dumps({'model': request['model'], **line})}\n" for line in lines)
        return self.send_raw(Raw(text, content_type="application/x-ndjson"))
