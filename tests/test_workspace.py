import pytest

from research_assistant.workspace import Workspace, prepare_home


@pytest.fixture
def workspace(folder):
    names = ["a.txt", "sub/b.txt", ".env", ".git/config", "env/pyvenv.cfg", "runs/x.txt", "q.csv"]
    for name in [*names, "../workspace_private/secret.txt"]:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("text")
    prepare_home(folder / "runs")
    (folder / "inside.txt").symlink_to(folder / "a.txt")
    (folder / "outside").symlink_to(folder.parent / "workspace_private")
    (folder / "keys.txt").symlink_to(folder / ".env")
    (folder / "sub" / "loop").symlink_to(folder)
    return Workspace(folder, hidden=frozenset({folder / "q.csv"}))


def test_only_ordinary_files_are_listed(workspace):
    assert list(workspace.files()) == ["a.txt", "inside.txt", "sub/b.txt"]
    assert workspace.locate("inside.txt") == workspace.root / "a.txt"


@pytest.mark.parametrize(
    "name",
    [".env", ".git/config", "env/pyvenv.cfg", "runs/x.txt", "q.csv", "keys.txt", "a\0b",
     "outside/secret.txt", "../workspace_private/secret.txt", "sub/../.env"],
)  # fmt: skip
def test_hidden_paths_cannot_be_located(workspace, name):
    assert workspace.locate(name) is None
