import os
import shutil
import sqlite3
from contextlib import closing

import pandas as pd
import pytest
import sqlalchemy as sa
from distributed import Client, LocalCluster

from research_assistant import ResearchAssistantError, load
from research_assistant.events import Notice
from research_assistant.studies.study import make_key
from tests.chat_server import Failure, answers, calls, prompt_of
from tests.studies.scripts import question_in, style_of

READ, QUERY = "Read the note", "SELECT name FROM pets"


def look(request):
    """Reads `note.txt`, or runs the question as SQL, and answers with what that gave."""
    style, messages = style_of(request), request["messages"]
    if len(messages) > 2 or style == "direct":
        return answers(style, " ".join(messages[-1]["content"].split()))
    if QUERY in question_in(request):
        return calls(style, "query_sqlite", sql_query=QUERY)
    return calls(style, "fetch_web_page", url_or_filepath="note.txt")


def put_pet(path, name):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("CREATE TABLE IF NOT EXISTS pets (name)")
        connection.execute("INSERT INTO pets VALUES (?)", [name])


@pytest.fixture
def rows(server, tmp_path):
    """A question file outside the workspace. Its rows differ only in their files or database."""
    server.otherwise = look
    for name in ("otter", "heron"):
        (folder := tmp_path / "set" / name).mkdir(parents=True)
        (folder / "note.txt").write_text(f"The animal is the {name}.")
        put_pet(folder / "pets.db", name)
    lines = [f"{READ},{n}/note.txt,,{n}\n{QUERY},,{n}/pets.db,{n}\n" for n in ("otter", "heron")]
    (path := tmp_path / "set" / "q.csv").write_text(
        "question,Files,database,expected\n" + "".join(lines)
    )
    return path


def list_seen(batch):
    return [[n for n in ("otter", "heron") if n in a.steps[0].observation] for a in batch]


OWN = [["otter"], ["otter"], ["heron"], ["heron"]]


def test_each_row_has_its_own_and_only_a_changed_row_is_asked_again(make, server, rows):
    assert list_seen(make().batch(rows, name="n")) == OWN
    assert all("papers(" not in prompt_of(r) for r in server.requests if QUERY in question_in(r))
    head, *lines = rows.read_text().splitlines()
    rows.write_text("\n".join([head, *reversed(lines)]))
    assert list_seen(make().batch(rows, name="n")) == OWN[::-1] and len(server.requests) == 8
    (rows.parent / "otter/note.txt").write_text("Now a heron.")
    put_pet(rows.parent / "heron/pets.db", "otter")
    seen = list_seen(make().batch(rows, name="n"))
    assert seen == [["otter", "heron"], ["heron"], ["otter"], ["heron"]]
    assert len(server.requests) == 12


def test_a_comparison_counts_each_row_and_says_which_arm_has_no_tools(make, rows):
    reports = []
    comparison = make(listener=reports.append).compare(rows, ["tools", "react", "direct"])
    assert list(comparison.summary().n) == [4] * 3
    assert list_seen(run.answer for run in comparison.runs if run.arm != "direct") == OWN * 2
    (notice,) = [r.text for r in reports if isinstance(r, Notice) and "row" in r.text]
    assert "`direct` will answer without" in notice


@pytest.mark.parametrize("kind", ["batch", "compare"])
def test_a_stored_study_keeps_its_template_and_its_rows_inputs(
    make, server, rows, home, sample, kind
):
    shutil.copy(rows, sample / "copy.csv")
    server.script(look, look, Failure(401, "Bad key"))
    arms = {"styles": ["tools"]} if kind == "compare" else {}
    with pytest.raises(ResearchAssistantError, match="refused the key"):
        getattr(make(), kind)(rows, template="Now: {question}", name="n", concurrency=1, **arms)
    rows.unlink()
    assert not load("n", home).finished
    for result in (make().resume("n"), load("n", home)):
        assert list(result.to_frame().asked) == [f"Now: {READ}", f"Now: {QUERY}"] * 2
        assert list_seen(result if kind == "batch" else [r.answer for r in result.runs]) == OWN
    assert len(server.requests) == 9
    assert not any("copy.csv" in prompt_of(request) for request in server.requests)


def test_two_studies_pair_rows_by_their_inputs_too(make, rows):
    first = make().compare(rows, ["tools"], name="a")
    head, *lines = rows.read_text().splitlines()
    rows.write_text("\n".join([head, *lines[2:]]))
    both = make().compare(rows, ["tools"], name="b").against(first)
    assert list_seen(run.answer for run in both.runs) == [["heron"]] * 4


def test_a_replay_needs_no_files_and_follows_the_rows_in_any_order(make, rows, tmp_path):
    live = make(record=tmp_path / "run.jsonl").batch(rows)
    replaying = make(replay=tmp_path / "run.jsonl")
    assert [a.text for a in replaying.batch(rows)] == [a.text for a in live]
    frame = pd.read_csv(rows)[::-1]
    shutil.rmtree(rows.parent)
    assert [a.text for a in replaying.batch(frame)] == [a.text for a in live[::-1]]


def test_rows_have_their_own_on_a_cluster(make, server, rows, tmp_path):
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path)}
    with (
        LocalCluster(n_workers=1, **options) as local,
        Client(local, set_as_default=False) as client,
    ):
        batch = make().batch(rows, name="n", cluster=client)
        assert make().batch(rows, name="n", cluster=client) == batch
    assert list_seen(batch) == OWN and len(server.requests) == 8
    assert "otter" in (rows.parent / batch[0].origin.inputs / "note.txt").read_text()


@pytest.mark.parametrize(
    "cell", ["a.txt; b, c.txt", "a.txt\nb, c.txt", ["a.txt", "b, c.txt"], "['a.txt', 'b, c.txt']"]
)
def test_a_cell_can_name_several_files_of_the_workspace(make, echoing, sample, cell):
    for name in ("a.txt", "b, c.txt"):
        (sample / name).write_text(name)
    make().batch([{"question": "Why?", "files": cell}])
    assert "handed in: a.txt, b, c.txt" in prompt_of(echoing.requests[0])


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("files", "gone.pdf", "gone.pdf.*missing"),
        ("database", "gone.sqlite", "gone.sqlite.*missing"),
        ("database", "sqlite:///gone.db", "gone.db.*missing"),
        ("database", "latency.csv", "latency.csv"),
    ],
)
def test_an_unusable_input_names_its_row_before_any_request(make, server, column, cell, message):
    with pytest.raises(ResearchAssistantError, match=f"row 2 .id `q7`.*{message}"):
        make().batch([{"question": "a"}, {"id": "q7", "question": "b", column: cell}])
    assert not server.requests


def test_a_column_of_labels_leaves_the_keys_as_they_were(make, echoing):
    reports = []
    row = {"question": "Why?", "files": 3, "database": "MEDLINE/Embase", "db": "x.db"}
    (run,) = make(listener=reports.append).compare([row], ["tools"]).runs
    assert run.key == make_key("", "tools", 0, "Why?", 0)
    assert sum("kept as a label" in getattr(report, "text", "") for report in reports) == 2


def test_what_cannot_take_a_rows_inputs_is_refused(make, server, rows):
    with pytest.raises(ResearchAssistantError, match=r"`mine`.*cannot take a row's"):
        make().compare(rows, arms={"ours": {}, "mine": lambda question: question})
    with pytest.raises(ResearchAssistantError, match="no tools"):
        make(style="direct").batch(rows)
    with pytest.raises(ResearchAssistantError, match="arms differ in `database`"):
        make().compare(rows, arms={"a": {}, "b": {"database": rows.parent / "otter/pets.db"}})
    assert not server.requests


@pytest.mark.parametrize("password", ["hunter2secret", "hunter2@secret"])
def test_an_error_about_a_rows_database_has_no_password(make, home, tmp_path, password):
    url = f"postgresql://ann:{password}@/trials?host={tmp_path}"  # No server has a socket there.
    for row in ({"question": "Why?", "database": url}, {"question": "", "database": url}):
        with pytest.raises(ResearchAssistantError) as caught:
            make().batch([row])
        assert "hunter2" not in str(caught.value)
    assert not any(b"hunter2" in path.read_bytes() for path in home.rglob("*") if path.is_file())


@pytest.mark.skipif("TEST_POSTGRES_URL" not in os.environ, reason="needs a PostgreSQL server")
def test_a_rows_password_is_used_but_never_kept(make, echoing, home, tmp_path):
    url = sa.make_url(os.environ["TEST_POSTGRES_URL"])
    url = url.set(password=url.password or "hunter2secret")
    rows = [{"n": 1, "database": url.render_as_string(hide_password=False)}]
    batch = make(record=home / "run.jsonl").batch(rows, name="n", template="{n} in {database}?")
    assert "PostgreSQL" in prompt_of(echoing.requests[0])
    batch.save(home / "saved.csv")
    kept = [path.read_bytes() for path in home.rglob("*") if path.is_file()]
    assert not any(f":{url.password}@".encode() in data for data in kept)
    assert ":***@" in batch.to_frame().database[0]
    with pytest.raises(ResearchAssistantError, match="password"):
        make().resume("n", retry="answered")
    (again,) = make(database=url).resume("n", retry="answered")
    assert again.status == "answered" and len(echoing.requests) == 2


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="counts open files")  # noqa: PTH112
def test_many_databases_are_not_held_open(make, server, tmp_path):
    def count_open(request):
        links = (os.path.realpath(entry) for entry in os.scandir("/proc/self/fd"))
        counts.append(sum(link.endswith(".pets") for link in links))
        return look(request)

    counts, server.otherwise = [], count_open
    for n in range(50):
        put_pet(tmp_path / f"{n}.pets", f"pet{n}x")
    rows = [{"question": QUERY, "database": tmp_path / f"{n}.pets"} for n in range(50)]
    batch = make().batch(rows, concurrency=2)
    assert all(f"pet{n}x" in answer.text for n, answer in enumerate(batch))
    assert max(counts) <= 4
