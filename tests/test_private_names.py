"""The private names of other packages are still there, and each has one module that uses it.

Those that the models need are tried in tests/models/test_internals.py.
"""

import inspect
from io import BytesIO
from pathlib import Path

import pptx
import pytest
from ipykernel.zmqshell import ZMQInteractiveShell
from matplotlib._pylab_helpers import Gcf

import research_assistant
from research_assistant.documents import read_bytes


@pytest.mark.parametrize(
    ("name", "module"),
    [
        ("_BUILTIN_PROVIDERS", "models/internals.py"),
        ("_get_request_payload", "models/internals.py"),
        ("__pydantic_private__", "models/internals.py"),
        ("bearer_auth", "models/internals.py"),
        ("_pylab_helpers", "tools/python/inside/figures.py"),
        ("_showtraceback", "tools/python/inside/startup.py"),
        ("._element", "documents/slides.py"),
    ],
)
def test_a_private_name_is_used_in_one_module(name, module):
    root = Path(research_assistant.__file__).parent
    users = [path for path in root.rglob("*.py") if name in path.read_text(encoding="utf-8")]
    assert users == [root / module]


def test_matplotlib_still_keeps_its_open_figures():
    assert isinstance(Gcf.get_all_fig_managers(), list) and callable(Gcf.destroy_all)


def test_ipykernel_still_sends_errors_through_one_method():
    parameters = inspect.signature(ZMQInteractiveShell._showtraceback).parameters
    assert list(parameters) == ["self", "etype", "evalue", "stb"]


def test_python_pptx_still_shows_that_a_run_is_raised():
    deck, data = pptx.Presentation(), BytesIO()
    title = deck.slides.add_slide(deck.slide_layouts[5]).shapes.title
    title.text = "10"
    exponent = title.text_frame.paragraphs[0].add_run()
    exponent.text = "3"
    exponent.font._element.set("baseline", "30000")
    deck.save(data)
    assert read_bytes(data.getvalue(), "a.pptx").pages[0].text == "10^3"
