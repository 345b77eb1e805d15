import pytest

from research_assistant.tools.python.workdir import OutputFolder, link


@pytest.fixture
def outputs(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "outputs").mkdir()
    return tmp_path / "outputs"


def test_a_link_replaces_a_planted_one_and_never_a_result(outputs, tmp_path):
    (outputs / "notes").symlink_to(tmp_path / "elsewhere")
    (outputs / "data.csv").symlink_to(tmp_path / "wrong")
    (outputs / "mine").write_text("result")
    names = ("notes/a", "data.csv", "mine/b", "mine")
    assert [link(outputs, name, tmp_path / name) for name in names] == [False, True, False, False]
    assert not list((tmp_path / "elsewhere").iterdir())
    assert (outputs / "data.csv").readlink() == tmp_path / "data.csv"
    assert (outputs / "mine").read_text() == "result"


def test_links_are_neither_artifacts_nor_written_through(outputs, tmp_path):
    (tmp_path / "elsewhere/secret").touch()
    (outputs / "folder").symlink_to(tmp_path / "elsewhere")
    (outputs / "figure_1.png").symlink_to(tmp_path / "new")
    folder = OutputFolder(outputs)
    folder.save_figure(b"png")
    assert folder.find_changes() == (outputs / "figure_2.png",)
    assert not (tmp_path / "new").exists()


def test_an_artifact_swapped_for_a_link_is_removed(outputs, tmp_path):
    folder = OutputFolder(outputs)
    folder.save_figure(b"png")
    (artifact,) = folder.find_changes()
    artifact.unlink()
    artifact.symlink_to(tmp_path / "elsewhere")
    assert folder.find_changes() == () and not artifact.is_symlink()
