"""What the library writes, as the page shows it in each language, when it really happens."""

import re
import threading

import pytest

from research_assistant.display.progress import describe_progress
from research_assistant.display.translation import reword
from research_assistant.errors import ModelError, SettingsError
from research_assistant.models import failures
from research_assistant.models.embedded import weights
from tests.app.running import Visitor, read_words
from tests.chat_server import Failure, calls, says
from tests.ports import free_port

PYTHON = re.compile(r"`|\w=|[{}]|\b[a-z]+_[a-z]+\b|\w\(\)")
SAID = "No. Pass `key=` to f()."


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(failures, "FIRST_PAUSE", 0.001)


@pytest.fixture
def visit(flags):
    made = []
    yield lambda **changes: made.append(Visitor(flags | changes)) or made[-1]
    for visitor in made:
        visitor.site.close()


def ask(visitor, question="Why?"):
    return visitor.post("/ask", {"question": question}).json["go"]


def read_both(visitor, address, selector):
    for visitor.language in ("en", "zh"):
        yield " ".join(map(read_words, visitor.read(address).select(selector)))


def check_ending(visitor, english, chinese):
    address = ask(visitor)
    visitor.wait()
    said, translated = read_both(visitor, address, "[role=alert], .ra-banner")
    assert english in said and chinese in translated
    assert not PYTHON.search(said.replace(SAID, ""))
    assert not re.search("[a-z]+ [a-z]+", translated.replace(SAID, ""))
    return said, translated


@pytest.mark.parametrize(
    ("status", "english", "chinese"),
    [
        (401, "refused the key. Whoever starts the page must check --api-key", "拒绝了密钥。请"),
        (402, "the quota is spent. Add credit", "额度已用完"),
        (404, "does not know the model “scripted”", "没有模型“scripted”"),
        (400, "Not answered. Failed. The server at 127.0.0.1", "未能回答。失败。"),
        (500, "still failed after 7 attempts", "尝试 7 次后仍然失败"),
    ],
)
def test_a_refusal_has_its_status_and_the_servers_own_words(
    visitor, server, status, english, chinese
):
    server.otherwise = Failure(status, SAID, {"type": "refusal", "param": None})
    said, translated = check_ending(visitor, english, chinese)
    assert f"“{SAID}” (status {status})." in said and f"“{SAID}”（状态码 {status}）。" in translated


@pytest.mark.parametrize(
    ("changes", "reply", "english", "chinese"),
    [
        ({"max_steps": 1}, calls("tools", "manage_files", action="list"), "--max-steps", "1 步后"),
        ({"timeout": 0.5}, Failure(503, headers={"Retry-After": "9"}), "--timeout", "0.5 秒内"),
        ({}, says("And so", "length"), "a higher --max-tokens", "被截断"),
        (
            {"max_cost": 0.01, "prices": {"input": 1000, "output": 1000}},
            calls("tools", "manage_files", action="list"),
            "reached $0.11",
            "已达到 $0.11",
        ),
        ({"style": "tools"}, Failure(400, "tools: unsupported"), "style “json”", "“json”或"),
    ],
    ids=["steps", "time", "length", "cost", "style"],
)
def test_a_limit_or_a_setting_says_what_can_be_done(
    visit, server, changes, reply, english, chinese
):
    server.otherwise = reply
    visitor = visit(**changes)
    address = ask(visitor)
    visitor.wait()
    said, translated = read_both(visitor, address, "[role=alert], .ra-banner")
    assert english in said and chinese in translated and not PYTHON.search(said)


def test_a_missing_model(visitor, in_page):
    with pytest.raises(SettingsError) as refusal:
        visitor.site.make_assistant(print, model=None)
    assert "Start the page with --model" in in_page("en", visitor.site.explain, refusal.value)
    assert "没有指定模型" in in_page("zh", visitor.site.explain, refusal.value)


def test_the_small_model_is_announced(monkeypatch, tmp_path, in_page):
    small = weights.Weights(weights.SMALLEST, tmp_path)
    monkeypatch.setattr(weights, "find_cached_weights", lambda spec: small)
    monkeypatch.setattr(weights, "import_extra", lambda *names: None)
    notices = []
    weights.fetch_weights("", notices.append)
    assert "a larger one: --model local:" in in_page("en", reword, notices[0].text)
    assert f"正在使用小模型 {small.name}。如需" in in_page("zh", reword, notices[0].text)


def test_a_server_that_is_down(visit):
    visitor = visit(base_url=f"http://127.0.0.1:{free_port()}/v1")
    check_ending(visitor, "7 attempts: no connection could be made.", "失败：无法建立连接。")


def test_a_retry_shows_while_it_lasts(visitor, server):
    go_on = threading.Event()
    server.script(
        Failure(500, "Busy"), Failure(500, "Busy"), lambda _: go_on.wait(60) and says("A")
    )
    address = ask(visitor)
    server.wait_for_requests(3)
    (work,) = visitor.site.works.select("").values()
    while [job.done for job in work.progress.values()] != [3]:
        assert not go_on.wait(0.01) and work.running
    said, translated = read_both(visitor, address, ".work")
    go_on.set()
    assert "Trying the model again: attempt 3 of 7, after “Busy” (status 500)" in said
    assert "正在重新请求模型: 第 3 次，最多 7 次, 上次的回复是“Busy”（状态码 500）" in translated
    visitor.wait()
    assert not work.progress and not visitor.read(address).select(".notice, .work")


def test_a_study_says_how_to_go_on_and_its_name_stays_as_typed(visitor, server, in_page):
    name, site = "Loading times. Pass f() · x", visitor.site
    reports = []

    def run():
        with site.make_assistant(reports.append) as assistant:
            assistant.batch(["One?", "Two?"], name, concurrency=1)

    server.script(says("1"), Failure(401), says("2"))
    with pytest.raises(ModelError, match="refused the key") as refusal:
        run()
    explained = [in_page(language, site.explain, refusal.value) for language in ("en", "zh")]
    assert explained[0].endswith("1 of 2 answers are saved: press Resume to go on.")
    assert explained[1].endswith("点击“继续”即可接着进行。")
    run()
    notice = next(each.text for each in reports if each.kind == "notice")
    assert in_page("zh", reword, notice).startswith(f"“{name}”从已保存")
    assert in_page("zh", describe_progress, reports[-1]) == f"{name}: 2 / 2 个回答, 0 个失败"


def test_an_answers_parts(visitor, server, sample):
    (sample / "herons.md").write_text("The marsh has 318 herons.")
    (sample / "Dr. Pass it.pdf").write_bytes(b"")
    answer = says("The marsh has 318 herons [1]. It has 77 owls.")
    server.script(
        calls("tools", "search_academic", query="marsh herons"),
        calls("tools", "query_sqlite", sql_query="SELEKT"),
    )
    server.otherwise = answer
    address = ask(visitor)
    visitor.wait()
    said, translated = read_both(visitor, address, ".ra-doubts, .ra-footer, .ra-step > b, .notice")
    assert "Not found in the sources: 77" in said and "1. Search 2. Database query" in said
    assert "Dr. Pass it.pdf: it is empty" in said and not PYTHON.search(said)
    assert "在来源中未找到: 77" in translated and "1. 检索 2. 数据库查询" in translated
    assert "数字和引文：1 项已找到，1 项存疑" in translated and "文件是空的" in translated
    titles = [each["title"] for each in visitor.read(address).select(".ra-text [title]")]
    assert "见于 [1] herons.md" in titles and "存疑. 在来源中未找到" in titles
