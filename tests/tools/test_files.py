import os
from dataclasses import replace

import pytest

from research_assistant.tools.files import FilesTool


@pytest.fixture
def call(context, folder):
    (folder / "notes").mkdir()
    (folder / "notes/bees.md").write_bytes("# 蜜蜂\n它们会跳舞。".encode("gbk"))
    (folder / ".env").write_text("SECRET")
    (folder.parent / "workspace_private").mkdir()
    (folder.parent / "workspace_private/key.txt").write_text("SECRET")
    context.outputs.mkdir(parents=True)

    def call(action, filepath=None, context=context, **more):
        args = {"action": action, "filepath": filepath, **more}
        request = {"type": "tool_call", "id": "1", "name": "manage_files", "args": args}
        return FilesTool(context=context).invoke(request).artifact

    return call


def test_a_read_is_a_source_with_a_relative_locator(call, folder):
    (source,) = call("read", str(folder / "notes/bees.md"), offset=None).sources
    assert (source.kind, source.locator, source.title) == ("file", "notes/bees.md", "蜜蜂")
    assert source.text.endswith("它们会跳舞。")


def test_a_missing_file_names_the_nearest(call, folder):
    (folder / "a.txt").touch()
    assert "Nearest files: `notes/bees.md`" in call("read", "Bees.txt").note


@pytest.mark.parametrize("action", ["read", "list"])
@pytest.mark.parametrize(
    "name", ["../workspace_private/key.txt", ".env", "out/key.txt", "planted/key.txt", "env.txt"]
)
def test_nothing_hidden_or_outside_is_shown(call, context, folder, action, name):
    (folder / "out").symlink_to(folder.parent / "workspace_private")
    (context.outputs / "planted").symlink_to(folder.parent / "workspace_private")
    (context.outputs / "env.txt").symlink_to(folder / ".env")
    result = call(action, name)
    assert result.failed
    assert "SECRET" not in result.text
    assert call("list").text == "1 file in the workspace\nnotes/bees.md"


def test_a_write_lands_in_the_outputs_and_can_be_read_and_listed(call, context, folder):
    assert call("write", "notes/new.md", content="结论").artifacts == (
        context.outputs / "notes/new.md",
    )
    assert not (folder / "notes/new.md").exists()
    assert call("read", "notes/new.md").sources[0].text == "结论"
    assert call("list", "notes/").text.splitlines()[1:] == ["notes/bees.md", "notes/new.md"]


def test_writing_a_workspace_name_suggests_another(call):
    result = call("write", "notes/bees.md", content="x")
    assert result.failed
    assert "`notes/bees_2.md`" in result.note


@pytest.mark.parametrize("content", [None, ""])
def test_a_write_without_content_empties_nothing(call, context, content):
    call("write", "a.txt", content="kept")
    assert call("write", "a.txt", content=content).failed
    assert (context.outputs / "a.txt").read_text() == "kept"


@pytest.mark.parametrize("name", ["soft.md", "hard.md", "linked/bees.md", "../x", ".rc", ""])
def test_a_write_never_reaches_the_workspace(call, context, folder, name):
    note = folder / "notes/bees.md"
    before = note.read_bytes()
    (context.outputs / "soft.md").symlink_to(note)
    (context.outputs / "hard.md").hardlink_to(note)
    (context.outputs / "linked").symlink_to(note.parent)
    assert call("write", name, content="x").failed == (name not in ("soft.md", "hard.md"))
    assert note.read_bytes() == before


def test_a_named_pipe_is_refused(call, context):
    os.mkfifo(context.outputs / "pipe.txt")
    assert "ordinary file" in call("read", "pipe.txt").note


def test_a_long_listing_sums_up_folders_and_pages(call, context, folder):
    for n in range(100):
        (folder / f"notes/note_{n}.md").touch()
    small = replace(context, max_chars=300)
    assert "notes/ (101 files" in call("list", context=small).text
    part = call("list", "notes", context=small)
    assert len(part.text) <= 300
    assert "offset=" in part.note


def test_it_works_with_no_workspace(call, context, home):
    bare = replace(context, workspace=None, outputs=home / "new")
    assert call("list", context=bare).text.startswith("0 files")
    call("write", "a.txt", content="hello", context=bare)
    assert call("read", "a.txt", context=bare).sources[0].text == "hello"


def test_only_writes_have_effects(context):
    tool = FilesTool(context=context)
    assert tool.has_effects({"action": "write"})
    assert not tool.has_effects({"action": "read"})
