"""An answer saved as a notebook runs again."""

import nbclient
import nbformat
import pytest

from research_assistant import ResearchAssistantError
from tests.chat_server import calls, says


def python(code):
    return calls("tools", "execute_python_code", code=code)


def test_it_runs_again_with_earlier_turns_inputs_and_saved_rows(make, server, sample, tmp_path):
    (tmp_path / "k.txt").write_text("3")
    many = (
        "WITH RECURSIVE t(n) AS (SELECT 1 UNION SELECT n + 1 FROM t WHERE n < 500) SELECT n FROM t"
    )
    server.script(python("import pandas as pd\nk = int(open('k.txt').read())\nk.typo"), says("No."))
    server.script(calls("tools", "query_sqlite", sql_query=many))
    server.script(python("total = pd.read_csv('query_1.csv').n.sum()"), says("Done."))
    last = "print(total * k, len(pd.read_csv('latency.csv')), query_sqlite('SELECT 7').iat[0, 0])"
    server.script(says(f"```python\nopen('out', 'w')\n{last}\n```"), says("<script>x</script>"))
    assistant = make(thread="t")
    assistant.ask("Read it.", files=tmp_path / "k.txt")
    assistant.ask("Add them.")
    answer = assistant.ask("Multiply.", style="code")
    before = sorted(sample.rglob("*"))

    path = assistant.history[-1].save(tmp_path / "elsewhere/x.ipynb")
    notebook = nbformat.read(path, 4)
    nbformat.validate(notebook)
    notebook.cells.append(nbformat.v4.new_code_cell("open('latency.csv', 'w').close()"))
    nbclient.execute(notebook, cwd=str(path.parent))
    notebook.cells.pop()
    assert (sample / "latency.csv").stat().st_size

    printed = notebook.cells[-2].outputs[0].get("text", "").strip()
    assert printed, notebook.cells[-2]
    assert printed == answer.sources[-1].text and printed.startswith("375750 ")
    assert sorted(sample.rglob("*")) == before and "<script>" not in notebook.cells[-1].source
    with pytest.raises(ResearchAssistantError, match=r"Use one of: .*\.ipynb"):
        answer.save(tmp_path / "x.exe")
