import json
import random
import re
import sqlite3
from contextlib import closing

import pytest

from research_assistant.events import ignore
from research_assistant.tools.sql.database import Database
from research_assistant.tools.sql.grammar import query_rules

DECLARED = """
CREATE TABLE farms(id INTEGER PRIMARY KEY, Name, "area (ha)");
CREATE TABLE animals(id INTEGER PRIMARY KEY, name, farm_id REFERENCES farms(id));
CREATE TABLE "order"(animal_id REFERENCES animals(id), "价格");
"""
UNDECLARED = "CREATE TABLE farms(farm_id, name); CREATE TABLE animals(farm_id, species);"
TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|\[(?:[^\]\\]|\\.)*\]|\{.*?\}|[\w-]+|\S')


def parse(tokens):
    """Alternatives, each a list of [item, whether it may be left out]."""
    alternatives = [[]]
    for token in tokens:
        if token == ")":
            break
        if token == "|":
            alternatives.append([])
        elif token[0] in "?*+{":
            alternatives[-1][-1][1] = token != "+" and not token.startswith("{1")
        else:
            alternatives[-1].append([parse(tokens) if token == "(" else token, False])
    return alternatives


def write(item, rules, chance, depth=0):
    if isinstance(item, list):
        chosen = item[0] if depth > 12 else chance.choice(item)
        kept = [part for part, optional in chosen if not optional or chance.random() < 0.25]
        return "".join(write(part, rules, chance, depth + 1) for part in kept)
    if item[0] == "[":
        return chance.choice([char for char in "1a=+" if re.match(item, char)])
    return json.loads(item) if item[0] == '"' else write(rules[item], rules, chance, depth)


@pytest.mark.parametrize("schema", [DECLARED, UNDECLARED])
def test_no_query_of_the_grammar_has_a_wrong_name(tmp_path, schema):
    with closing(sqlite3.connect(tmp_path / "a.db")) as connection:
        connection.executescript(schema)
        database = Database(str(tmp_path / "a.db"), ignore)
        database.describe(1000)
        lines = filter(None, query_rules(database.tables(), str).splitlines())
        pairs = (line.split(" ::= ") for line in lines)
        rules = {name: parse(iter(TOKEN.findall(body))) for name, body in pairs}
        chance, ran = random.Random(0), []
        for _ in range(400):
            try:
                connection.execute(sql := write("sql", rules, chance))
            except sqlite3.OperationalError as error:
                assert not re.search("no such (table|column)|ambiguous", str(error)), sql
            else:
                ran.append(sql)
    assert len(ran) > 100 and any(" JOIN " in sql for sql in ran)
