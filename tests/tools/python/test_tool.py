import asyncio
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from research_assistant.deadline import Deadline
from research_assistant.tools.base import ToolContext
from research_assistant.tools.python import confinement
from research_assistant.tools.python.fonts import find_font
from research_assistant.tools.python.tool import PythonTool
from research_assistant.workspace import Workspace
from tests.tools.python.ways import WAYS, fault, run


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    base = tmp_path_factory.mktemp("python").resolve()
    (base / "workspace/notes").mkdir(parents=True)
    (base / "workspace/notes/a.md").write_text("a")
    (base / "workspace/data.csv").write_text("x\n5\n6\n")
    context = ToolContext(workspace=Workspace(base / "workspace"), outputs=base / "outputs")
    tool = PythonTool(context=context, sandbox="none" if all(map(fault, WAYS)) else "auto")
    yield tool
    tool.close()


def when_started(python, action):
    """Call `action` once the code has touched `started`."""
    marker = python.context.outputs / "started"
    marker.unlink(missing_ok=True)

    def wait():
        limit = Deadline(30)
        while not (marker.exists() or limit.expired):
            limit.sleep(0.01)
        action()

    threading.Thread(target=wait).start()


def test_variables_last_and_values_are_plain(python):
    silent = run(python, "import pandas as pd\nmean = pd.read_csv('data.csv').x.mean()")
    assert not silent.sources and "print(" in silent.note
    (source,) = run(python, "[mean]").sources
    assert (source.kind, source.locator, source.text) == ("code", "[mean]", "[5.5]")


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("print(1)\n1 / 0", "1\n\nError: ZeroDivisionError: division by zero\nLine 2: 1 / 0"),
        ("def (", "Error: SyntaxError: invalid syntax\nLine 1: def ("),
        (
            "math.e",
            "Error: NameError: name 'math' is not defined\nLine 1: math.e\nAdd: import math",
        ),
        ("```python\nprint('\\x1b[31m红')\n```", "红"),
        ("print(1); exit()", "1"),
        ("print('a', end=''); 2", "a\n2"),
    ],
)
def test_what_the_model_reads(python, code, text):
    assert python.invoke({"code": code}) == text


@pytest.mark.parametrize(
    ("key", "last"),
    [
        ("depth", "Did you mean the column ' Depth'?"),
        ("salinity", "Line 3: df['salinity']"),
    ],
)
def test_a_missing_column_is_answered_with_the_nearest(python, key, last):
    code = f"import pandas as pd\ndf = pd.DataFrame({{' Depth': [1], 7: [2]}})\ndf[{key!r}]"
    assert python.invoke({"code": code}).splitlines()[-1] == last


def test_long_output_keeps_both_ends_and_counts_the_rest(python):
    result = run(python, "print('start' + 'x' * 10**6, end='end')")
    shown = result.sources[0].text.replace("\n[…]\n", "")
    assert shown.startswith("start") and shown.endswith("end") and len(result.text) <= 8000
    assert f"{10**6 + 8 - len(shown):,} characters" in result.note


@pytest.mark.parametrize(
    ("ending", "name"),
    [
        ("plt.show()", "figure_1.png"),
        ("plt.gcf()", "figure_1.png"),
        ("%matplotlib inline\nimport matplotlib; matplotlib.use('Agg')", "figure_1.png"),
        ("plt.savefig('notes/plot.png'); plt.show()", "notes/plot.png"),
        ("plt.show(); plt.savefig('late.png')", "late.png"),
    ],
)
def test_a_figure_is_one_artifact(python, ending, name):
    for earlier in python.context.outputs.glob("figure_*"):
        earlier.unlink()
    result = run(python, f"import matplotlib.pyplot as plt\nplt.plot([1, 2])\n{ending}")
    assert result.artifacts == (python.context.outputs / name,)
    png = result.artifacts[0].read_bytes()
    assert png.startswith(b"\x89PNG") and len(png) > 5000


@pytest.mark.skipif(find_font() is None, reason="no CJK font is installed")
def test_chinese_labels_have_glyphs(python):
    result = run(python, "import matplotlib.pyplot as plt\nplt.title('被引次数')")
    assert result.artifacts and not result.sources


def test_only_what_the_code_wrote_is_an_artifact(python):
    run(python, "1")
    (python.context.outputs / "by_another_tool.txt").write_text("x")
    for text in ("a", "bb"):
        result = run(python, f"open('out.txt', 'w').write({text!r})")
        assert [path.name for path in result.artifacts] == ["out.txt"]


def test_calls_from_passing_threads_and_event_loops_take_turns(python, capfd):
    async def in_loop():
        return python.invoke({"code": "n"}), await python.ainvoke({"code": "n"})

    python.close()
    with ThreadPoolExecutor(4) as pool:
        code = "n = globals().get('n', 0) + 1; n"
        counts = list(pool.map(lambda _: run(python, code).text, range(4)))
    assert sorted(counts) == ["1", "2", "3", "4"]
    assert asyncio.run(in_loop()) == ("4", "4")
    assert capfd.readouterr() == ("", "")


def test_cancelling_keeps_variables_and_output(python):
    with Deadline().apply() as deadline:
        when_started(python, deadline.cancel)
        result = run(python, "k = 7; print('so far'); open('started', 'w')\nwhile True: pass")
    assert result.failed and result.text.startswith("so far") and "are kept" in result.note
    assert run(python, "k").text == "7"


def test_a_keyboard_interrupt_stops_the_code_and_passes_on(python):
    when_started(python, lambda: os.kill(os.getpid(), signal.SIGINT))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        run(python, "k = 8; open('started', 'w')\nwhile True: pass")
    signal.signal(signal.SIGINT, previous)
    assert run(python, "k").text == "8"


def test_a_deaf_or_dead_kernel_is_replaced(python):
    deaf = "import signal; signal.signal(2, signal.SIG_IGN); open('started', 'w')\nwhile True: pass"
    with Deadline().apply() as deadline:
        when_started(python, deadline.cancel)
        assert "are gone" in run(python, deaf).note
    assert "are gone" in run(python, "import os; os._exit(1)").note
    assert run(python, "1 + 1").text == "2"


def test_a_file_replaced_by_an_editor_is_read_as_it_now_is(python):
    run(python, "1")
    root = python.context.workspace.root
    (root / "draft").write_text("x\n9\n")
    (root / "draft").replace(root / "data.csv")
    result = run(python, "print(open('data.csv').read())")
    assert result.sources[0].text == "x\n9" and not result.note


def test_with_no_confinement_it_refuses_and_names_the_way_out(tmp_path, monkeypatch):
    monkeypatch.setattr(confinement, "list_confinements", lambda: [confinement.Unconfined()])
    confinement.find_confinement.cache_clear()
    result = run(PythonTool(context=ToolContext(workspace=None, outputs=tmp_path)), "1")
    assert result.failed and 'sandbox="none"' in result.note and "hidden file" in result.note


def test_tables_show_whole_titles_on_one_line(python):
    title = "word " * 25 + "end"
    result = run(python, f"import pandas as pd\npd.DataFrame({{'title': [{title!r}], 'n': [3]}})")
    assert result.text.splitlines()[1] == f"0  {title}  3"
