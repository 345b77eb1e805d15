"""Replies for a guided model, and ways to read what it did and was shown."""

from research_assistant.testing import tool_call

SEARCH, SQL, PYTHON = "search_academic", "query_sqlite", "execute_python_code"


def sql(query):
    return tool_call(SQL, sql_query=query)


def twice(query):
    """The replies of a model that writes the same query in both ways."""
    return sql(f"/* Planned. */ {query}"), sql(query)


def python(code):
    return tool_call(PYTHON, code=code)


def tools_of(answer):
    return [step.tool for step in answer.steps]


def shown(model, request):
    return model.prompts[request][-1].text
