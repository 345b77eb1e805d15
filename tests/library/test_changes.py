"""A search sees each change at once, however large the workspace."""

import shutil
import sys

import pytest

from research_assistant.library import indexing, watcher

FILES = {f"{n % 7}/{n}.txt": f"Note {n} on bees." for n in range(indexing.LARGE_WORKSPACE + 20)}


@pytest.fixture(autouse=True)
def long_rest(monkeypatch):
    monkeypatch.setattr(indexing, "_REST_PER_FILE_SECONDS", 100)


@pytest.mark.parametrize("watched", [True, False])
def test_added_edited_moved_and_deleted_files(open_library, folder, home, monkeypatch, watched):
    if not watched:
        monkeypatch.setattr(watcher.Watcher, "restart", lambda self: None)
    assistant = open_library(FILES)

    def find(query):
        first, second = ([each.locator for each in assistant.search(query)] for _ in range(2))
        assert first == second
        return first

    assert find("otter") == []
    (folder / "3/new.txt").write_text("An otter.")
    assert find("otter") == ["3/new.txt"]
    with (folder / "1/1.txt").open("a") as file:
        file.write(" A heron.")
    assert find("heron") == ["1/1.txt"]
    (folder / "a/b").mkdir(parents=True)
    assert find("vole") == []
    (folder / "a/b/c.txt").write_text("A vole.")
    assert find("vole") == ["a/b/c.txt"]
    (folder / "a").rename(folder / "z")
    assert find("vole") == ["z/b/c.txt"]
    (folder / "3/new.txt").unlink()
    assert find("otter") == []
    shutil.rmtree(home / "index")
    assert find("heron") == ["1/1.txt"]


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has inotify.")
def test_an_unchanged_workspace_is_not_looked_over_again(open_library, monkeypatch):
    assistant, looked, read = open_library(FILES), [], indexing.read_stamp
    for _ in range(2):
        assistant.search("bees")
    monkeypatch.setattr(indexing, "read_stamp", lambda path: looked.append(path) or read(path))
    assert assistant.search("bees") and len(looked) < 5
