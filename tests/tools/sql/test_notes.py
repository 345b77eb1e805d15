"""Comments, allowed values and partitions, as the model is told of them on every engine."""

import duckdb
import pytest

from research_assistant.tools.sql.database import Database
from tests.tools.sql.test_engines import site  # noqa: F401 (a fixture)

PRESSURE = "Systolic pressure in kPa; -9 means not measured"
ARMS = "one of 'Placebo', 'LowDose', 'HighDose'"
CHECKS = "site VARCHAR(9) CHECK (site IN ('Oslo', 'St John''s')), n INT, CHECK (n IN (1, 2))"
WITH_COMMENT_ON = [
    "CREATE TYPE arm AS ENUM ('Placebo', 'LowDose', 'HighDose')",
    f"CREATE TABLE patients(id INT CHECK (id > 0), arm arm, v3 REAL, {CHECKS})",
    f"COMMENT ON COLUMN patients.v3 IS '{PRESSURE}'",
    "COMMENT ON TABLE patients IS 'One row\n a visit'",
]
CLINIC = {
    "postgres": WITH_COMMENT_ON,
    "duckdb": WITH_COMMENT_ON,
    "mysql": [
        f"""CREATE TABLE patients(
            id INT CHECK (id > 0), arm ENUM('Placebo', 'LowDose', 'HighDose'),
            v3 REAL COMMENT '{PRESSURE}', {CHECKS}) COMMENT 'One row a visit'"""
    ],
    "sqlite": [
        f"""CREATE TABLE patients( -- One row a visit
            id INT CHECK (id > 0), arm TEXT CHECK (arm IN ('Placebo', 'LowDose', 'HighDose')),
            v3 REAL, -- {PRESSURE}
            {CHECKS})"""
    ],
}
ROWS = "INSERT INTO patients(id, arm, v3, site) VALUES (1, 'Placebo', -9, 'Oslo')"
NOTES = [
    "  -- One row a visit",
    f"  -- arm: {ARMS}",
    f"  -- v3: {PRESSURE}",
    "  -- site: one of 'Oslo', 'St John''s'",
    "  -- n: one of 1, 2",
]
on_postgres = pytest.mark.parametrize("site", ["postgres"], indirect=True)


def list_notes(text):
    return [line for line in text.splitlines() if line.startswith("  --")]


def check_clinic(assistant, location):
    assert list_notes(assistant.executor.brief().schema) == NOTES
    assert list_notes(Database(location).describe(2000, plain=True)) == NOTES
    query = assistant.tools["query_sqlite"].invoke
    assert f"arm is {ARMS}." in query("SELECT id FROM patients WHERE arm = 'low dose'")
    assert f"arm is {ARMS}." in query("SELECT id FROM patients WHERE arm LIKE 'x%'")
    assert "wrong value" not in query("SELECT id FROM patients WHERE arm = 'LowDose'")


def test_comments_and_allowed_values_reach_the_model(make, site):  # noqa: F811
    site.run(*CLINIC[site.kind], ROWS)
    check_clinic(make(database=site.url()), site.url())


def test_so_do_duckdbs(make, tmp_path):
    with duckdb.connect(path := tmp_path / "clinic.duckdb") as owner:
        owner.execute("; ".join([*CLINIC["duckdb"], ROWS]))
    check_clinic(assistant := make(database=path), path)
    for test in ("== 'oslo'", "ILIKE 'osloo'"):
        said = assistant.tools["query_sqlite"].invoke(f"FROM patients WHERE site {test}")
        assert "patients.site = 'Oslo'" in said
    with duckdb.connect(path) as owner:
        owner.execute("COMMENT ON COLUMN patients.v3 IS 'mmHg'")
    assert "v3: mmHg" in assistant.executor.brief().schema


def test_a_new_comment_is_noticed_and_can_be_looked_up(site):  # noqa: F811
    site.run(*CLINIC[site.kind])
    database, long = Database(site.url()), "Days " * 150
    before = database.read_checksum("patients")
    changes = {
        "sqlite": f"ALTER TABLE patients ADD age /* {long} */ INT",
        "postgres": f"COMMENT ON COLUMN patients.id IS '{long}'",
        "mysql": f"ALTER TABLE patients MODIFY id INT COMMENT '{long}'",
    }
    site.run(changes[site.kind])
    assert long.strip() in database.describe(2000)
    assert database.read_checksum("patients") != before
    text = database.describe(600)
    assert len(text) <= 600 and list_notes(text) == NOTES
    count, _, lookup = text.splitlines()[-1].partition(": ")
    named = lookup.replace("'table'", "'patients'").replace("table_name", "patients")
    assert count.startswith("1 comments") and "Days" in str(database.query(named, 9).rows)


@pytest.mark.parametrize(
    ("body", "notes"),
    [
        ("\n -- A\n a,\n -- B, (b\n b\n", ["a: A", "b: B, (b"]),
        ("a, -- A\n    -- more\n b UNSIGNED VERY BIG INT -- B\n", ["a: A more", "b: B"]),
        ("\n a -- A\n -- B\n , b DECIMAL(4, 1) /* kg */", ["a: A", "b: B kg"]),
        ("a DEFAULT '-- no', /* B */ \"b,\", PRIMARY KEY (a) -- T\n", ["T", '"b,": B']),
        ("a CHECK (a IS NULL OR a IN (-9, 0.5)), b CHECK (b NOT IN (1))", ["a: one of -9, 0.5"]),
        ("a, b, CHECK (a = 'x' OR a = \"y\"), CHECK (b IN (1) OR a > 2)", ["a: one of 'x', 'y'"]),
        ("a CHECK (a IS NOT NULL OR a = 1), b CHECK (lower(b) IN ('x') AND b = a)", []),
    ],
)
def test_sqlite_notes_go_to_the_right_column(path, change, body, notes):
    change(f"CREATE TABLE t({body})")
    assert list_notes(Database(path).describe(2000)) == [f"  -- {note}" for note in notes]


@on_postgres
def test_domains_arrays_and_views_have_notes(site):  # noqa: F811
    site.run(
        "CREATE TYPE sex AS ENUM ('F', 'M')",
        "CREATE DOMAIN side AS TEXT CHECK (VALUE IN ('L', 'R'))",
        "CREATE TABLE t(young sex[], eye side)",
        "CREATE VIEW v AS SELECT 1 AS x",
        "COMMENT ON VIEW v IS 'Adults only'",
    )
    expected = ["young: one of 'F', 'M'", "eye: one of 'L', 'R'", "Adults only"]
    assert list_notes(Database(site.url()).describe(2000)) == [f"  -- {n}" for n in expected]


@on_postgres
def test_partitions_are_folded_into_their_table(make, site):  # noqa: F811
    site.run(
        "CREATE SCHEMA parts",
        "CREATE TABLE readings(day INT PRIMARY KEY, v REAL) PARTITION BY LIST (day)",
        *(f"CREATE TABLE p{n} PARTITION OF readings FOR VALUES IN ({n})" for n in range(30)),
        "CREATE TABLE parts.rest PARTITION OF readings DEFAULT PARTITION BY HASH (day)",
        "CREATE TABLE parts.r0 PARTITION OF parts.rest FOR VALUES WITH (MODULUS 1, REMAINDER 0)",
        "CREATE TABLE sites(day INT REFERENCES readings)",
        "CREATE TABLE numbers_low(CHECK (n < 0)) INHERITS (numbers)",
        "CREATE TABLE journals(issn TEXT) INHERITS (venues)",
    )
    schema = make(database=site.url()).executor.brief().schema
    names = [line.partition("(")[0] for line in schema.splitlines() if line[0] != " "]
    assert names == ["journals", "numbers", "papers", "readings", "sites", "venues"]
    assert "sites(day INTEGER REFERENCES readings(day))" in schema
    before = (database := Database(site.url())).read_checksum("p1")
    site.run("INSERT INTO readings VALUES (1, 2.5)")
    assert database.read_checksum("p1") != before


@pytest.mark.parametrize("site", ["mysql"], indirect=True)
def test_mysql_cuts_no_long_text_in_silence(make, site):  # noqa: F811
    query = make(database=site.url()).tools["query_sqlite"].invoke
    site.run("SET GLOBAL group_concat_max_len = 1024")  # MySQL's default, and not MariaDB's.
    try:
        assert query("SELECT length(group_concat(n)) AS x FROM numbers") == "x\n1089"
    finally:
        site.run("SET GLOBAL group_concat_max_len = DEFAULT")
    said = query("SELECT length(group_concat(repeat('a', 100000))) FROM numbers")
    assert said.startswith("Error") and "cut" in said
