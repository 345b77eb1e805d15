import pytest

from research_assistant.agents.relevance import tables_for

SCHEMA = """Farms(id PRIMARY KEY, OwnerName, region)
Animals(id PRIMARY KEY, species, farm_id REFERENCES Farms(id))
Animal_Vaccinations(animal_id REFERENCES Animals(id), vaccine, batch_number)"""
FARMS, ANIMALS = "Farms(id, OwnerName, region)", "Animals(id, species, farm_id)"


@pytest.mark.parametrize(
    ("question", "tables"),
    [
        ("What is the number of animals?", [ANIMALS]),
        ("Which owners keep which species of animal?", [ANIMALS, FARMS]),
        ("How many farms?", [FARMS]),
        ("Why is the sky blue?", []),
    ],
)
def test_the_fewest_tables_that_have_the_questions_words(question, tables):
    assert tables_for(question, SCHEMA) == tables


def test_a_lone_table_needs_no_reminder():
    assert tables_for("How many farms?", SCHEMA.splitlines()[0]) == []
