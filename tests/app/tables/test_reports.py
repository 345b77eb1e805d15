"""Writing a report, downloading it, and asking about it."""

import pytest

from tests.app.trials import POOLING, submit
from tests.chat_server import Failure, prompt_of

FORM = {"topic": "Does it work?", "name": "r"}


def download(visitor, **choice):
    form = visitor.read("/report", name="r").select_one(".downloads")
    hidden = {field["name"]: field["value"] for field in form.select("[type=hidden]")}
    response = visitor.get(form["action"], **hidden, **choice)
    assert response.status_code == 200, response.text
    return response


def count_turns(visitor):
    threads = visitor.site.reader.threads()
    return [len(visitor.site.conversations.get_thread(name).answers()) for name in threads]


@pytest.mark.parametrize("pooling", [{}, POOLING])
def test_a_correction_puts_a_report_out_of_date_until_it_is_written_again(
    visitor, table, server, pooling
):
    for _ in range(2):
        submit(visitor, "/report/new", FORM, name="t", **pooling)
        first = submit(visitor, "/report/ask", name="r")
    assert count_turns(visitor) == [1] and "out of date" not in visitor.read("/studies").text
    table.correct("Roy.pdf", "deaths", 17)
    assert "This report is out of date" in visitor.read("/report", name="r").text
    assert "out of date" in visitor.read("/studies").text
    server.requests.clear()
    submit(visitor, "/report/again", name="r")
    screen = visitor.read("/report", name="r")
    assert "out of date" not in screen.text and len(server.requests) == 1
    assert screen.select(".answer tbody tr")[2].select("td")[1].text.startswith("17")
    assert len(screen.select(".answer img[src^=data]")) >= bool(pooling)
    thread = visitor.read(second := submit(visitor, "/report/ask", name="r"))
    assert second != first and count_turns(visitor) == [1, 1]
    assert "Out of date: Does it work?" in thread.select_one("#threads").text


def test_a_citation_opens_its_page_with_the_quotations_of_its_cells(visitor, table):
    table.correct("Kim.pdf", "deaths", 12)
    table.correct("Roy.pdf", "deaths", 16)
    submit(visitor, "/report/new", FORM, name="t", **POOLING)
    link = visitor.read("/report", name="r").select_one(".ra-text a[href*=source]")
    screen = visitor.read(link["href"])
    assert screen.img["alt"] == "Page 2 of Kim.pdf" and len(screen.select(".picture mark")) == 4
    assert not any("Just 16" in source.text for source in visitor.site.load("r").sources)


def test_a_resumed_report_is_put_in_its_thread_once(visitor, table, server):
    server.script(Failure(400, "Too busy"))
    submit(visitor, "/report/new", FORM | {"outline": "Benefits\r\nMethods"}, name="t")
    assert "Ask about this report" not in visitor.read("/report", name="r").text
    submit(visitor, "/studies/resume", name="r")
    addresses = {submit(visitor, "/report/ask", name="r") for _ in range(2)}
    assert len(addresses) == 1 and count_turns(visitor) == [2]
    last = visitor.read(addresses.pop()).select(".turn")[-1]
    assert "Benefits" in last.text and "Too busy" not in last.text


def test_every_citation_style_and_format_downloads(visitor, table):
    submit(visitor, "/report/new", FORM, name="t")
    styles = [each["value"] for each in visitor.read("/report", name="r").select("option")]
    texts = {style: download(visitor, format="md", csl=style).text for style in styles}
    assert len(set(texts.values())) == len(styles) and "(Kim, 2019" in texts["apa"]
    assert download(visitor, format="tex", csl="apa").data.startswith(b"PK")


def test_a_report_from_documents_reads_only_those_and_keeps_its_name(visitor, server):
    form = FORM | {"outline": "Deaths with the drug"}
    assert "Tick at least one" in visitor.post("/report/new", form).text
    submit(visitor, "/report/new", form | {"file": "Lee.pdf"})
    prompts = "".join(map(prompt_of, server.requests))
    assert "23 deaths" in prompts and "12 deaths" not in prompts
    assert "Another study is named" in visitor.post("/report/new", form | {"all": "on"}).text
    link = visitor.read("/report", name="r").select_one("a.ra-cite, .ra-cite a")
    assert "Lee.pdf" in visitor.read(link["href"]).img["alt"]
