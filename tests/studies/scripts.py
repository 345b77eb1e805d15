"""Replies that depend on the request, since a study's requests come in no fixed order."""

from tests.chat_server import answers, calls, prompt_of, says


def question_in(request):
    return next(m["content"] for m in request["messages"] if m["role"] == "user")


def style_of(request):
    if "tools" in request or "functions" in request:
        return "tools" if "tools" in request else "functions"
    if "response_format" in request:
        return "json"
    return "react" if "Action Input" in prompt_of(request) else "direct"


def echo(request):
    return says(f"About {question_in(request)}")


def running_the_question(request):
    """Runs the question as Python, and answers with what that gave."""
    style, last = style_of(request), request["messages"][-1]["content"]
    if len(request["messages"]) == 2 and style != "direct":
        return calls(style, "execute_python_code", code=last)
    return answers(style, last.removeprefix("Observation: "))
