"""The library's screen: its list, its search, and adding documents."""

import io

import pytest
from playwright.sync_api import expect

from research_assistant.library.terms import find_matches, find_phrases
from tests.app.running import Visitor, button, read_words
from tests.app.trials import TITLE, write_papers
from tests.documents.samples import pdf


@pytest.fixture
def sample(folder):
    return write_papers(folder)


def read(visitor, **arguments):
    visitor.get("/library")
    visitor.wait()
    return visitor.read("/library", **arguments)


def add(visitor, *files):
    return visitor.post("/library/add", {"folder": [(io.BytesIO(b), name) for name, b in files]})


@pytest.mark.xdist_group("app")
@pytest.mark.timeout(300)
def test_a_folder_is_added_and_a_result_opens_its_page_with_the_words_marked(app, page, tmp_path):
    (more := tmp_path / "更多" / "2024").mkdir(parents=True)
    (more / "Ng.pdf").write_bytes(pdf("The Ng trial.", "Two herons were seen wading at dawn."))
    page.goto(app.address)
    page.get_by_role("link", name="Library").click()
    page.get_by_text("Add documents").click()
    page.get_by_label("A whole folder").set_input_files(more.parent)
    button(page, "Add").click()
    expect(page.get_by_text("New files added: 1.")).to_be_visible()
    page.get_by_role("searchbox").fill("Where does a heron wade?")
    button(page, "Search").click()
    expect(page.locator(".item mark")).to_have_text(["herons", "wading"])
    expect(page.locator(".item")).to_contain_text("更多/2024/Ng.pdf")
    page.get_by_role("link", name="page 2").click()
    expect(page.locator("#panel mark")).to_be_in_viewport()
    assert page.locator("#panel img").bounding_box()["width"] > 700


def test_the_list_follows_the_folder_with_whole_titles_and_problems_first(visitor, sample):
    assert TITLE.format("Kim") in read(visitor).text
    (sample / "z.pdf").write_bytes(b"%PDF-1.4 cut short")
    (sample / "Lee.pdf").unlink()
    screen = read(visitor)
    assert "z.pdf" in screen.select_one(".item").text and "With a problem: 1" in screen.text
    assert "Lee.pdf" not in screen.text


def test_adding_never_replaces_a_file_and_a_clash_adds_nothing(visitor, sample):
    kim = (sample / "Kim.pdf").read_bytes()
    for clash in ([("Kim.pdf", b"other")], [("b.txt", b"1"), ("b.txt", b"2")]):
        refused = add(visitor, ("a.txt", b"a"), *clash)
        assert refused.status_code == 400 and clash[0][0] in refused.text
    assert not list(sample.glob("*.txt")) and (sample / "Kim.pdf").read_bytes() == kim
    added = add(visitor, ("Kim.pdf", kim), ("new/a.txt", b"a"), ("new/.DS_Store", b""))
    assert added.json["go"].endswith("added=1")
    assert [path.name for path in (sample / "new").iterdir()] == ["a.txt"]


def test_nothing_is_added_outside_the_workspace(visitor, sample, tmp_path_factory):
    (sample / "link").symlink_to(outside := tmp_path_factory.mktemp("outside"))
    for name in ("link/a.txt", f"{outside}/a.txt", f"../{outside.name}/a.txt", "Kim.pdf/a.txt"):
        add(visitor, (name, b"a"))
    assert not list(outside.iterdir()) and not list(sample.parent.rglob("a.txt"))


def test_with_no_workspace_the_screen_says_how_to_get_one(flags):
    visitor = Visitor({name: value for name, value in flags.items() if name != "workspace"})
    assert "--workspace" in read_words(visitor.read("/library"))
    visitor.site.close()


@pytest.mark.parametrize(
    ("query", "text", "marked"),
    [
        (
            "randomized trials",
            "A Randomised trial, not industrial",
            ["Randomised", "trial"],
        ),
        ("IL6", "IL-6 and IL-60", ["IL-6"]),
        ("the Muller study", "Müller et al.", ["Müller"]),
        ("死亡率", "两组的死亡率相近", ["死亡率"]),
    ],
)
def test_a_querys_words_are_found_as_the_search_finds_them(query, text, marked):
    found = {text[start:end] for start, end in find_matches(text, find_phrases(query))}
    assert found >= set(marked) and all(any(each in one for one in marked) for each in found)
