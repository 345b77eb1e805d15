"""Tools and typed answers whose JSON Schemas are seldom seen."""

import sys

import pytest

from research_assistant.errors import SettingsError
from research_assistant.models.grammar import json_value
from tests.chat_server import CALL_STYLES, answers, calls, prompt_of, says
from tests.mcp import odd_schemas
from tests.mcp.odd_schemas import FIELDS, WORD


def test_no_schema_of_a_server_stops_the_assistant(make, server):
    command = {"command": sys.executable, "args": [odd_schemas.__file__]}
    assistant = make(mcp={"mcpServers": {"odd": command}})
    for style in CALL_STYLES:
        server.script(calls(style, "loose", anything=1, lost=2), answers(style, "Ok."))
        assert assistant.ask("Go.", style).steps[0].observation.endswith("Done.")

    sent = {t["function"]["name"]: t["function"]["parameters"] for t in server.requests[0]["tools"]}
    pointers = sent["pointers"]["properties"]
    assert [pointers[name] for name in ("by_index", "escaped", "by_anchor")] == [WORD] * 3
    assert sent["loose"]["properties"]["second"] == WORD
    assert 'nullable(tags?: ["x"], place?: {name: "x"})' in prompt_of(server.requests[-1])


def test_a_nullable_list_or_object_keeps_its_parts_in_a_strict_schema(make, server):
    server.script(says('{"tags": ["x"], "place": null}'))
    schema = {"type": "object", "properties": FIELDS["nullable"]}
    assert make().ask("Go.", "direct", output=schema).value == {"tags": ["x"], "place": None}
    sent = server.requests[0]["response_format"]["json_schema"]
    tags, place = sent["schema"]["properties"].values()
    assert sent["strict"] and tags == FIELDS["nullable"]["tags"]
    assert place == FIELDS["nullable"]["place"] | {"additionalProperties": False}


@pytest.mark.parametrize("schema", FIELDS["nullable"].values())
def test_a_grammar_allows_the_null_and_holds_the_rest(schema):
    assert json_value(schema).endswith("| null)") and '\\"x\\"' in json_value(schema)


def test_an_output_that_refers_to_nothing_is_refused(make):
    with pytest.raises(SettingsError, match="a part that it lacks"):
        make().ask("Go.", output={"$ref": "#/$defs/Lost"})
