import json

import pytest

from tests.documents.archives import text_of

TABLE = "<table><tr><th>arm</th><th>mean</th></tr><tr><td>placebo</td><td>41.7</td></tr></table>"


@pytest.mark.parametrize(
    ("forms", "text"),
    [
        (
            {"text/html": ["<style>td {color: red}</style>", TABLE]},
            "| arm | mean |\n| --- | --- |\n| placebo | 41.7 |",
        ),
        ({"text/latex": [r"$\displaystyle \beta = 0.42$"]}, "β = 0.42"),
        ({"application/json": {"n": 12}}, '{"n": 12}'),
        ({"image/png": "AAAA"}, "[picture not read]"),
        ({"text/html": "<div><script>draw()</script></div>"}, "[interactive output not read]"),
        ({}, "<module.Thing at 0x7f3a>"),
    ],
)
def test_an_output_is_read_in_the_form_that_is_shown(forms, text):
    output = {"data": forms | {"text/plain": ["<module.Thing at 0x7f3a>"]}}
    notebook = {"cells": [{"cell_type": "code", "source": "x", "outputs": [output]}]}
    assert text_of(json.dumps(notebook), "a.ipynb") == f"```\nx\n```\nOutput:\n{text}"
