"""One notebook, run in a real kernel."""

import os
from collections import defaultdict

import nbformat
import pytest
from nbclient import NotebookClient

from tests.conftest import OUTSIDE_SETTINGS

CELLS = {
    "load": "%load_ext research_assistant",
    "alone": "%%research\nAnyone?",
    "make": """
import gc, os, signal, sys, time
from research_assistant import ResearchAssistant
from research_assistant.testing import ScriptedChatModel, tool_call

def look(word: str) -> str:
    "Look a word up."
    if word == "stop":
        os.kill(os.getpid(), signal.SIGINT)
        time.sleep(0.3)
    return "found"

def slowly(messages):
    time.sleep(0.4)
    return "Yes."

def make(*replies):
    model = ScriptedChatModel(replies=list(replies))
    return ResearchAssistant(model=model, tools=[look], offline=True, home="home")

del get_ipython().magics_manager.magics["cell"]["research"]
assistant = make()
script = assistant.chat_model.replies
""",
    "ask": "script += [tool_call('look', word='<i>'), 'Done.']\nassistant.ask('One?')",
    "aask": "script += [tool_call('look', word='<i>'), 'Done.']\nawait assistant.aask('Two?')",
    "interrupted": "script += [tool_call('look', word='stop')]\nassistant.ask('Three?')",
    "others": """
closed = make("Closed.")
closed.close()
make("Dropped.")
gc.collect()
script[:] = ["Final Answer: Fine."]
""",
    "magic": "%%research --style react kept\nIs $script {script} dear?",
    "kept": "print(kept.question, kept.style, kept.text)",
    "misspelt": "%%research --stlye react\nWhy?",
    "batch": "script += [slowly] * 3\nassistant.batch(['a?', 'b?', 'c?'], concurrency=1)",
    "plot": """
script += ["Yes."]
assistant.compare([{"question": "d?", "expected": "yes"}], styles=["tools"]).plot()
""",
    "end": "assistant.close()\nprint('matplotlib.pyplot' in sys.modules)",
}


class Watcher(NotebookClient):
    """Keeps each drawing, and not only the last."""

    def process_message(self, msg, cell, cell_index):
        if msg["msg_type"].endswith("display_data"):
            self.drawn[cell.id].append(msg["content"]["data"]["text/html"])
        return super().process_message(msg, cell, cell_index)


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    folder = tmp_path_factory.mktemp("notebook")
    cells = [nbformat.v4.new_code_cell(code, id=name) for name, code in CELLS.items()]
    client = Watcher(nbformat.v4.new_notebook(cells=cells), allow_errors=True, timeout=100)
    client.drawn = defaultdict(list)
    env = {name: text for name, text in os.environ.items() if not name.startswith(OUTSIDE_SETTINGS)}
    client.execute(cwd=str(folder), env=env | {"IPYTHONDIR": str(folder / "ipython")})
    return {cell.id: cell.outputs for cell in client.nb.cells}, client.drawn


@pytest.mark.parametrize("cell", ["ask", "aask"])
def test_steps_show_and_then_give_way_to_the_answer(ran, cell):
    outputs, drawn = ran
    first, running, done, last = drawn[cell]
    assert "Thinking" in first and "✓" in done and last == ""
    assert "running" in running and "&lt;i&gt;" in running
    emptied, result = outputs[cell]
    assert not any(emptied.data.values()) and "<p>Done.</p>" in result.data["text/html"]


def test_an_interrupt_clears_the_steps(ran):
    outputs, drawn = ran
    assert outputs["interrupted"][-1].ename == "KeyboardInterrupt"
    assert drawn["interrupted"][-1] == "" and not drawn["others"]


def test_the_magic_asks_the_newest_open_assistant_word_for_word(ran):
    outputs, _ = ran
    assert outputs["magic"][-1].data["text/plain"] == "<Answer answered: 'Fine.'>"
    assert outputs["kept"][0].text == "Is $script {script} dear? react Fine.\n"


def test_the_magic_says_what_is_wrong(ran):
    outputs, _ = ran
    assert "no open assistant" in str(outputs["alone"])
    assert "[--style STYLE]" in str(outputs["misspelt"])


def test_a_batch_has_a_progress_bar_and_no_live_steps(ran):
    outputs, drawn = ran
    notice, *bars = drawn["batch"]
    assert "to resume" in notice
    assert all(each.startswith("<progress") for each in bars) and "3 of 3" in bars[-1]
    assert "<table" in outputs["batch"][-1].data["text/html"]


def test_a_plot_shows_once_without_pyplot(ran):
    outputs, _ = ran
    assert sum("image/png" in each.data for each in outputs["plot"]) == 1
    assert outputs["end"][0].text == "False\n"


def test_nothing_stray_is_printed(ran):
    outputs, _ = ran
    noisy = {
        name
        for name, cell in outputs.items()
        if any(each.output_type in ("stream", "error") for each in cell)
    }
    assert noisy == {"alone", "interrupted", "misspelt", "kept", "end"}
