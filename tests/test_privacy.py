"""What is stored is its owner's alone, holds no key, can be deleted, and stays on the machine."""

import io
import os
import shutil
import stat
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest
from langchain_classic.embeddings import CacheBackedEmbeddings
from langchain_core.embeddings import Embeddings
from langchain_core.stores import InMemoryByteStore
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_google_genai import GoogleGenerativeAIEmbeddings
from langchain_ollama import OllamaEmbeddings
from langchain_openai import OpenAIEmbeddings

from research_assistant import ResearchAssistantError, Source, Step
from research_assistant.display.local_paths import hide_local_paths
from research_assistant.library import indexing
from research_assistant.results import Origin
from research_assistant.store.threads import make_folder_name
from tests.chat_server import calls, says
from tests.display.examples import claim, comparison, plain, runs
from tests.documents.samples import pdf, workbook

KEY = "sk-zq7_wxk91jv4mm2p"


class Remembering(Embeddings):
    def __init__(self):
        self.sent = []

    def embed_documents(self, texts):
        return list(map(self.embed_query, texts))

    def embed_query(self, text):
        self.sent.append(text)
        return [1.0, len(text)]


def find_holders(folder, text):
    """The files below a folder that have the text in their name or content."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return [file for file in files if text in str(file) or text.encode() in file.read_bytes()]


def is_open(path):
    return bool(path.stat().st_mode & 0o077)


def use(assistant, server):
    write = calls("tools", "manage_files", action="write", filepath="a.txt", content="Mine")
    server.script(write, says("Done."))
    assert assistant.ask("Write.").artifacts and assistant.search("bees")


@pytest.fixture(autouse=True)
def usual_umask(folder):
    (folder / "bees.pdf").write_bytes(pdf("On bees."))
    before = os.umask(0o022)
    yield
    os.umask(before)


def test_a_new_or_older_home_and_a_recording_are_closed_to_others(make, server, tmp_path):
    home, record = tmp_path / "runs", tmp_path / "r.jsonl"
    use(make(home=home, thread="t", record=record), server)
    own = [home, record, *home.glob("store.sqlite"), *home.glob("*-wal"), *home.glob("index/*")]
    assert len(own) == 5 and not any(map(is_open, own))

    for path in own[:4]:
        path.chmod(0o755)
    make(home=home, record=record)
    assert not any(map(is_open, own))


def test_a_home_with_other_things_in_it_keeps_its_rights(make, server, tmp_path):
    (home := tmp_path / "project").mkdir()
    (home / "tables").mkdir()
    (home / "notes.txt").write_text("Shared")
    use(make(home=home, thread="t"), server)

    written = [path for path in home.iterdir() if path.is_dir() or path.stat().st_size]
    assert {path.name for path in written if is_open(path)} == {"tables", "notes.txt"}
    assert stat.S_IMODE(home.stat().st_mode) == 0o755


@pytest.fixture
def leaky(folder):
    (folder / "a.md").write_text(f"Otters use {KEY} daily.")
    (folder / "a.html").write_text(f"<title>{KEY}</title><p>Otters use {KEY} daily.</p>")
    (folder / "a.xlsx").write_bytes(workbook(S=[["who", "key"], ["Otters", KEY], ["Voles", "no"]]))
    for name in "bcd":
        (folder / f"{name}.pdf").write_bytes(pdf(f"Otters of {name} use {KEY} daily."))


@pytest.mark.parametrize("workers", [1, 2])
def test_a_key_is_not_indexed_cached_or_embedded(make, leaky, home, monkeypatch, workers):
    monkeypatch.setattr(indexing, "count_workers", lambda: workers)
    assistant = make(api_key=KEY, embeddings=(model := Remembering()))
    assistant.index()
    found = assistant.search(f"Otters {KEY}", k=6)

    assert len(found) == 6 and all("***" in source.text for source in found)
    assert not find_holders(home, KEY[-8:]) and KEY[-8:] not in str(model.sent)


def test_a_key_that_was_cached_earlier_is_removed(make, leaky, home, monkeypatch):
    (earlier := make(embeddings=Remembering())).search("Otters")
    assert {file.parent.name for file in find_holders(home, KEY)} == {"index", "parsed"}
    (home / "index" / f"{'a' * 16}.v4.fts").write_text(KEY)
    (home / "parsed" / f"{'a' * 64}.json").write_text(KEY)
    monkeypatch.setenv("LAB_API_KEY", KEY)

    assert "***" in make().search("Otters")[0].text and not find_holders(home, KEY[-8:])
    assert earlier.search("xyzzy"), "An assistant that is still open embeds its passages again."


def test_deleting_a_thread_leaves_nothing_of_it(make, server, home, tmp_path):
    server.script(says("Stays."))
    (other := make(thread="other")).ask("Hello.")
    (handed := tmp_path / "zebrafish.pdf").write_bytes(pdf("On zebrafish fins."))
    write = {"action": "write", "filepath": "a.html", "content": "<p>A zebrafish note.</p>"}
    server.script(
        calls("tools", "search_academic", query="fins"),
        calls("tools", "manage_files", **write),
        calls("tools", "manage_files", action="read", filepath="a.html"),
        says("A zebrafish. " * 2000),
    )
    answer = make(thread="zebrafish").ask("What of zebrafish?", files=handed)
    assert not any(step.failed for step in answer.steps)
    (kept := home / "kept" / make_folder_name("zebrafish") / "1").mkdir(parents=True, exist_ok=True)
    shutil.copy(handed, kept)
    (kept / "link").symlink_to(tmp_path)
    kept.chmod(0o500)

    other.delete_thread("zebrafish")

    assert not find_holders(home, "zebrafish") and not list(home.rglob("*zebrafish*"))
    assert handed.exists() and [each.text for each in other.history] == ["Stays."]


def hosted(**more):
    return OpenAIEmbeddings(api_key="unused", **more)


@pytest.mark.parametrize(
    "settings",
    [
        lambda: {"embeddings": "openai:tiny"},
        lambda: {"embeddings": hosted()},
        lambda: {"embeddings": hosted(base_url="https://far.invalid/v1")},
        lambda: {"embeddings": GoogleGenerativeAIEmbeddings(model="m", api_key="unused")},
        lambda: {"embeddings": OllamaEmbeddings(model="m", base_url="far.invalid:11434")},
        lambda: {"embeddings": CacheBackedEmbeddings(hosted(), InMemoryByteStore())},
        lambda: {"search": [InMemoryVectorStore(hosted()).as_retriever()]},
        lambda: {"database": "postgresql://me:word@far.invalid/lab"},
        lambda: {"database": "postgresql:///lab?host=far.invalid"},
        lambda: {"prompt": "hub:me/mine"},
    ],
)
def test_offline_refuses_what_would_leave_the_machine(make, monkeypatch, settings):
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    monkeypatch.setenv("LANGCHAIN_HUB_API_URL", "https://hub.invalid")
    with pytest.raises(ResearchAssistantError, match=r"`offline` keeps.*`allow_hosts`"):
        make(**settings())


def test_offline_takes_embeddings_that_are_here_or_allowed(make):
    far = hosted(base_url="https://far.invalid/v1")
    assert make(embeddings=far, allow_hosts=["Far.invalid:443"]).tools
    assert make(embeddings=OllamaEmbeddings(model="m")).tools


def test_the_libraries_telemetry_is_off(make, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    make()
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"


@pytest.fixture
def revealing(folder, home):
    """An answer with local paths in each of its parts."""
    (written := home / "outputs" / "t" / "out.csv").parent.mkdir(parents=True)
    written.write_text("a")
    paper, library = folder / "bees.pdf", Path(sys.prefix, "lib", "frame.py")
    text = f"I read {paper} and {paper.as_uri()}, and 820 are in {written} [1][2][3]."
    sources = (
        Source(number=1, kind="file", locator="bees.pdf", page=1, text="On bees."),
        Source(number=2, kind="code", locator=f"open('{paper}')", text=f"{library}:3: Warning"),
        Source(number=3, kind="file", locator="/mnt/ada/shelf/wasps.pdf", text="On wasps."),
    )
    return plain(
        text,
        claim(text, "820"),
        question=f"What is in {folder}?",
        sources=sources,
        steps=(Step(tool="t", args={"code": f"open('{paper}')"}, observation=f"In {written}."),),
        artifacts=(written,),
        model=f"local:{folder.parent}/models/m.gguf",
        origin=Origin(workspace=str(folder)),
    )


@pytest.mark.parametrize("suffix", [".html", ".md", ".tex", ".docx", ".report.html"])
def test_an_export_has_no_local_path(revealing, home, tmp_path, suffix):
    result = revealing
    if suffix == ".report.html":
        result = comparison(home, [replace(run, answer=revealing) for run in runs(questions=2)])
    saved = result.save(tmp_path / "sent" / f"a{suffix}")
    text = "".join(file.read_text(errors="replace") for file in saved.parent.iterdir())
    if suffix == ".docx":
        text = zipfile.ZipFile(io.BytesIO(saved.read_bytes())).read("word/document.xml").decode()

    assert "bees.pdf" in text and "wasps.pdf" in text and "out.csv" in text
    for part in ("file:/", tmp_path.parent.name, sys.prefix, "/mnt/ada"):
        assert part not in text


def test_only_local_paths_are_cut_and_claims_keep_their_place(revealing):
    hidden = hide_local_paths(revealing)
    assert hidden.text == "I read bees.pdf and bees.pdf, and 820 are in out.csv [1][2][3]."
    assert hidden.text[hidden.checks[0].start :].startswith("820")
    others = "See https://data.gov/data/a, /api/v1, </data>, a/data/b and /database."
    assert hide_local_paths(plain(others, origin=Origin(workspace="/data"))).text == others
