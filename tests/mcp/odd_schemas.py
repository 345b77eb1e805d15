"""An MCP server whose tools have schemas that are seldom seen, and two that are broken."""

import asyncio

from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server

WORD = {"type": "string", "enum": ["x"]}
FIELDS = {
    "pointers": {
        "a": {"anyOf": [WORD, {"type": "null"}]},
        "b/c d": WORD,
        "by_index": {"$ref": "#/properties/a/anyOf/0"},
        "escaped": {"$ref": "#/properties/b~1c%20d"},
        "anchored": {"$anchor": "word", **WORD},
        "by_anchor": {"$ref": "#word"},
    },
    "nullable": {
        "tags": {"type": ["array", "null"], "items": WORD},
        "place": {"type": ["object", "null"], "properties": {"name": WORD}, "required": ["name"]},
    },
    "loose": {
        "anything": True,
        "pair": {"type": "array", "items": [WORD, WORD]},
        "second": {"$ref": "#/properties/pair/items/1"},
        "either": {"anyOf": [True, WORD]},
        "old": {"type": "object", "properties": {"name": WORD}, "required": True},
        "lost": {"$ref": "#/$defs/Lost"},
        "elsewhere": {"$ref": "other.json#/a"},
    },
}


async def list_tools(context, params):
    schemas = {name: {"type": "object", "properties": each} for name, each in FIELDS.items()}
    tools = [types.Tool(name=name, input_schema=each) for name, each in schemas.items()]
    return types.ListToolsResult(tools=tools)


async def call_tool(context, params):
    return types.CallToolResult(content=[types.TextContent(type="text", text="Done.")])


async def serve():
    server = Server("odd", on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server() as (read, write):
        await server.run(read, write, server.create_initialization_options())


if __name__ == "__main__":
    asyncio.run(serve())
