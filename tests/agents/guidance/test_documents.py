"""How a guide answers from documents."""

import pytest

from tests.agents.guidance.replies import shown


def test_two_papers_are_read_in_turn_and_then_compared(guided):
    assistant, model = guided(
        "Where was the otter survey? => search\nWhere were the mosses? => search\ncompare",
        "Along the Tay.",
        "On the South Downs.",
        "No.",
    )
    answer = assistant.ask("Were the otter and moss studies done in the same place?")

    assert answer.text == "No.\n\nAlong the Tay.\n\nOn the South Downs."
    assert "Mosses" not in shown(model, 1) and "Otter" not in shown(model, 2)


def test_a_summary_starts_from_the_abstract_and_the_conclusion(guided):
    assistant, model = guided("summary", "Otters are back.")
    answer = assistant.ask("Summarise the otter paper")

    assert answer.steps[0].args == {"query": "", "files": ["otters.md"]}
    assert "have doubled" in shown(model, 1) and "Clean water" in shown(model, 1)


def test_each_document_is_looked_at_for_a_list(guided):
    def screen(messages):
        return "yes" if messages[-1].text.startswith("Otter") else "no"

    assistant, _ = guided("list", "Is it about mammals?\nSearch: mammal", *[screen] * 20)
    answer = assistant.ask("Which of my papers are about mammals?")

    assert answer.text.splitlines()[1:] == ["- Otter numbers on the river Tay (otters.md)"]
    assert {"otters.md", "mosses.md"} <= {source.locator for source in answer.sources}


def test_what_is_not_found_is_said_with_where_it_was_looked_for(guided):
    again = "NOT FOUND. Search: Riverbank Trust"
    assistant, _ = guided("search", again, again)
    answer = assistant.ask("How heavy were the otters?")

    assert answer.text == "I could not find the answer.\n\nI looked in: otters.md."
    assert [step.args["query"] for step in answer.steps][1:] == ["Riverbank Trust"]


@pytest.mark.parametrize(
    ("second_try", "given"),
    [
        ("They walked 84 km.", "They walked 84 km."),
        ("They walked 97 km.", "I could not find the answer.\n\nI looked in: otters.md."),
        ("It was spring. They walked 97 km.", "It was spring. I left out figures"),
    ],
)
def test_a_figure_in_no_source_is_tried_again_and_then_not_given(guided, second_try, given):
    assistant, model = guided("search", "They walked 97 km.", second_try)
    answer = assistant.ask("How far did the otter volunteers walk?")
    assert "do not say that of 97" in shown(model, 2)
    assert answer.text.startswith(given) and "97" not in answer.text


def test_a_row_is_shown_with_each_cell_under_its_columns_name(guided, sample):
    table = "# Owl broods\n\n| Outcome | Barn | Tawny |\n|---|---|---|\n| Fledged | 12 | 31 |\n"
    (sample / "owls.md").write_text(table)
    assistant, model = guided("search", "31 did.")
    assistant.ask("How many tawny owls fledged?")
    assert "Fledged: Barn = 12; Tawny = 31" in shown(model, 1)


def test_english_papers_are_read_in_english_and_the_answer_translated(guided):
    asked = "How far did the otter volunteers walk? => search"
    assistant, model = guided(asked, "They walked 84 km.", "他们走了 84 公里。")
    assert assistant.ask("水獭那篇里志愿者走了多远？").text == "他们走了 84 公里。"
    assert "中文" not in str(model.prompts[1])


@pytest.mark.parametrize(
    ("second_try", "ending"),
    [("The Riverbank Trust.", "Trust."), ("The WWF.", "what I read does not mention WWF.")],
)
def test_an_acronym_in_no_excerpt_is_tried_again_and_then_doubted(guided, second_try, ending):
    assistant, _ = guided("search", "The WWF.", second_try)
    assert assistant.ask("Who paid for the otter survey?").text.endswith(ending)


def test_a_row_is_shown_under_both_rows_of_its_header(guided, sample):
    rows = ["| Outcome | Owls |  |", "|  | Barn | Tawny |"]
    rows += [f"| Visit {n} to the nest boxes | 1 | 2 |" for n in range(23)] + [
        "| Fledged | 12 | 31 |"
    ]
    (sample / "owls.md").write_text("# Owl broods\n\n" + "\n".join(rows))
    assistant, model = guided("search", "31 did.")
    assistant.ask("How many owls fledged?")
    assert "Fledged: Owls Barn = 12; Owls Tawny = 31" in shown(model, 1)


def test_a_row_is_found_and_shown_by_the_heading_of_its_group(guided, sample):
    rows = ["| Measure | Barn | Tawny |", "| Wingspan |  |  |", "| Mean | 88 | 97 |"]
    rows += ["| Weight |  |  |", *(f"| Nest box number {n} | 1 | 2 |" for n in range(20))]
    (sample / "owls.md").write_text("# Owl broods\n\n" + "\n".join(rows))
    assistant, model = guided("search", "It was 97.")
    assistant.ask("What was the wingspan of the owls?")
    assert "Wingspan: \nMean: Barn = 88; Tawny = 97" in shown(model, 1)
