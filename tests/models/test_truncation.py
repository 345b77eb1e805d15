"""Servers that cut a prompt and say so only in their count, and others whose count is just low."""

import zlib
from dataclasses import replace
from os.path import commonprefix

import pytest

from tests.chat_server import native, prompt_of, says

PROSE = "The trial enrolled adults, and most of them got better. " * 800
CHINESE = "这项试验招募了成年人而且大多数受试者的病情都有所好转。" * 430
FIGURES = " ".join(f"{n * 7919 % 100_000:05}" for n in range(1900))
QUERY = "SELECT replace(hex(zeroblob(600)), '00', 'lorem ipsum ') AS words, {}"
LONG_CALLS = native(*[("query_sqlite", {"sql_query": QUERY.format(n)}) for n in range(6)])


def count_tokens(request):
    text = prompt_of(request) + str(request.get("tools", ""))
    dense = sum(char.isdigit() or not char.isascii() for char in text)
    return dense + (len(text) - dense) // 4


def counting(count, text="Read."):
    def reply(request):
        used = count(request)
        used = {"prompt_tokens": used, "completion_tokens": 1} if isinstance(used, int) else used
        return replace(says(text(request) if callable(text) else text), usage=used)

    return reply


def cutting(context, kept=None):
    return counting(
        lambda r: count_tokens(r) if count_tokens(r) <= context else kept or context,
        lambda r: "Whole." if count_tokens(r) <= context else "Cut.",
    )


@pytest.fixture(params=["whole", "streamed"])
def ask(request):
    if request.param == "whole":
        return lambda assistant, question: assistant.ask(question)
    return lambda assistant, question: list(assistant.stream(question))[-1].answer


@pytest.mark.parametrize(("context", "kept"), [(4096, 4096), (4096, 2050), (3000, 3000)])
@pytest.mark.parametrize("text", [PROSE, CHINESE], ids=["prose", "chinese"])
def test_a_question_that_cannot_fit_is_an_error(make, server, ask, context, kept, text):
    server.otherwise = cutting(context, kept)
    answer = ask(make(), text)
    assert (answer.status, answer.text) == ("error", "") and f"{kept:,} tokens" in answer.error
    assert answer.usage.requests == len(server.requests)


@pytest.mark.parametrize("text", [PROSE[:13_500], FIGURES], ids=["slight", "figures"])
def test_a_cut_that_no_estimate_would_show_is_found(make, server, text):
    server.otherwise = cutting(4096)
    assert make().ask(text).status == "error"
    assert count_tokens(server.requests[0]) > 4096


@pytest.mark.parametrize("context", [4096, 5000])
def test_results_are_shortened_to_the_real_context_from_then_on(make, server, ask, context):
    server.otherwise, assistant = cutting(context), make()
    server.script(LONG_CALLS)
    assert ask(assistant, "Six sevens?").text == "Whole."
    assert "Six sevens?" in prompt_of(server.requests[-1])

    server.requests.clear()
    server.script(LONG_CALLS)
    assert (ask(assistant, "Again?").text, len(server.requests)) == ("Whole.", 2)


@pytest.mark.filterwarnings("error:The prompt has changed")
def test_a_shortened_question_replays_with_all_that_it_cost(make, server, tmp_path):
    server.script(LONG_CALLS, cutting(4096), cutting(4096), LONG_CALLS, cutting(4096))
    live = make(record=tmp_path / "r.jsonl")
    answers = [live.ask("Six sevens?"), live.ask("Again?")]
    again = make(replay=tmp_path / "r.jsonl")
    assert [again.ask("Six sevens?"), again.ask("Again?")] == answers
    assert answers[0].usage.requests == 3


def with_cached(request):
    return {
        "prompt_tokens": 2048,
        "prompt_tokens_details": {"cached_tokens": count_tokens(request)},
    }


@pytest.mark.parametrize(
    "count",
    [
        pytest.param(count_tokens, id="exact"),
        pytest.param(with_cached, id="cached"),
        pytest.param(lambda request: None, id="none"),
        pytest.param(lambda request: 0, id="zero"),
        pytest.param(lambda request: 1500, id="constant"),
        pytest.param(lambda request: len(prompt_of(request)) // 8, id="characters"),
        pytest.param(lambda request: len(prompt_of(request).split()), id="words"),
        pytest.param(lambda r: round(count_tokens(r) // 3, -2), id="rounded"),
        pytest.param(lambda r: len(zlib.compress(prompt_of(r).encode())), id="compressed"),
    ],
)
def test_a_low_count_alone_is_no_cut(make, server, count):
    server.otherwise, assistant = counting(count), make()
    for text in (PROSE, CHINESE, "-" * 60_000):
        assistant.reset()
        assert assistant.ask(text).text == "Read."
    assert len(server.requests) <= 6 and "dropped" not in prompt_of(server.requests[-1])


def test_a_server_that_counts_only_what_its_cache_lacks_is_checked_once(make, server):
    def count_new(request):
        text, earlier = prompt_of(request), map(prompt_of, server.requests[:-1])
        cached = [len(commonprefix([each, text])) for each in earlier]  # noqa: RUF071
        return (len(text) - max(cached, default=0)) // 4

    server.otherwise, assistant = counting(count_new), make()
    texts = [PROSE[:30_000], *(f"{n} {PROSE[:6000]}" for n in range(3))]
    assert [assistant.ask(text).text for text in texts] == ["Read."] * 4
    assert len(server.requests) == 4 + 3


def test_no_money_goes_on_checking_a_count(make, server):
    server.otherwise = counting(lambda request: count_tokens(request) // 3)
    assert make(model="gpt-4o", base_url=server.url).ask(PROSE).usage.requests == 1
    assert len(server.requests) == 1
