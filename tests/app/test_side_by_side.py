"""Two styles that answer one thread's questions."""

import io
import threading

from tests.app.running import read_words
from tests.chat_server import Failure, answers, calls, prompt_of
from tests.studies.scripts import style_of

NAME = "Ponds #abcdef"


def ask(visitor, question, **form):
    place = {"thread": NAME} if visitor.site.reader.threads() else {}
    sent = visitor.post("/ask", {"question": question, "suffix": "abcdef"} | form, **place)
    assert sent.status_code == 200, sent.text
    visitor.wait()
    return visitor.read("/", thread=NAME)


def list_answers(screen):
    return [[read_words(a) for a in turn.select(".ra-text")] for turn in screen.select(".turn")]


def answer_by_style(request):
    return answers(style_of(request), f"By {style_of(request)}.")


def test_both_have_the_history_and_the_file_and_run_together_in_one_thread(visitor, server, home):
    server.script(answers("tools", "Noted, herons."))
    ask(visitor, "Ponds", files=(io.BytesIO(b"Grebes nest here."), "pond.txt"))
    both = threading.Barrier(2, timeout=60)

    def read_the_file(request):
        if "Grebes" in request["messages"][-1]["content"]:
            return answer_by_style(request)
        both.wait()
        return calls(style_of(request), "manage_files", action="read", filepath="pond.txt")

    server.otherwise = read_the_file
    ask(visitor, "What nests?", style="auto", beside="react")
    assert all("Noted, herons." in prompt_of(request) for request in server.requests[1:])
    server.otherwise = answer_by_style
    screen = ask(visitor, "And then?", style="auto", beside="react")

    assert list_answers(screen) == [["Noted, herons."], *[["By tools.", "By react."]] * 2]
    assert [h.text.split()[0] for h in screen.select(".sides h2")] == ["auto", "react"] * 2
    last = {style_of(request): prompt_of(request) for request in server.requests}
    assert "By react." in last["react"] and "By react." not in last["tools"]
    assert visitor.site.reader.threads() == [NAME]
    assert screen.select_one("[name=beside] [selected]").text == "react"

    ask(visitor, "Alone")
    screen = ask(visitor, "Together again", style="auto", beside="react")
    assert list(map(len, list_answers(screen))) == [1, 2, 2, 1, 2]
    assert all("Alone" in prompt_of(request) for request in server.requests[-2:])

    assert visitor.post("/thread/delete", thread=NAME).status_code == 200
    assert (
        not list(home.rglob("pond.txt")) and b"herons" not in (home / "store.sqlite").read_bytes()
    )


def test_one_sides_refusal_leaves_the_others_answer(visitor, server):
    def refuse(style):
        refusal = Failure(401, "Not you")
        server.otherwise = lambda r: refusal if style_of(r) == style else answer_by_style(r)

    refuse("react")
    screen = ask(visitor, "Ponds", style="tools", beside="react")
    assert list_answers(screen) == [["By tools."]] and "Not you" in screen.text
    refuse("tools")
    visitor.post("/thread/again", thread=NAME)
    visitor.wait()
    assert list_answers(visitor.read("/", thread=NAME)) == [["By tools.", "By react."]]

    ask(visitor, "Second", style="tools", beside="react")
    refuse(None)
    screen = ask(visitor, "Third", style="tools", beside="react")
    assert list_answers(screen)[1:] == [["", "By react."], ["By tools.", "By react."]]
