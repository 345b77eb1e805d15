import pytest
import sqlalchemy as sa

from research_assistant.agents.guidance.tables import tables_for
from research_assistant.tools.sql.schema import read_tables

SCHEMA = """Farms(id PRIMARY KEY, OwnerName, region)
Animals(id PRIMARY KEY, species, farm_id REFERENCES Farms(id))
Animal_Vaccinations(animal_id REFERENCES Animals(id), vaccine, batch_number)"""
FARMS, ANIMALS = "Farms(id, OwnerName, region)", "Animals(id, species, farm_id)"


def chosen(question, schema):
    engine = sa.create_engine("sqlite://")
    with engine.begin() as connection:
        for line in schema.splitlines():
            connection.exec_driver_sql(f"CREATE TABLE {line}")
    return [table.outline for table in tables_for(question, read_tables(engine))]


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
    assert chosen(question, SCHEMA) == tables


def test_a_lone_table_needs_no_reminder():
    assert chosen("How many farms?", SCHEMA.splitlines()[0]) == []


def test_names_that_look_like_schema_text_stay_whole():
    odd = '"Rain (mm)"("depth, REFERENCES x(y)", station)'
    assert chosen("Which station had rain?", f"{SCHEMA}\n{odd}") == [odd]
