"""The analysis packages in the confined kernel, and the user's own environment."""

import subprocess
import sys
import sysconfig

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from research_assistant import ResearchAssistantError
from research_assistant.tools.python.fonts import find_font
from tests.chat_server import calls, prompt_of, says

needs_font = pytest.mark.skipif(find_font() is None, reason="no CJK font is installed")


@pytest.fixture
def analyse(make, server):
    def ask(code, question="Analyse it.", files=None, **settings):
        server.script(calls("tools", "execute_python_code", code=code), says("Done."))
        answer = make(**settings).ask(question, files=files)
        assert not answer.steps[0].failed, answer.steps[0].observation
        return answer

    return ask


def test_a_regression_a_test_and_a_heat_map(analyse, sample):
    x = np.arange(100)
    pd.DataFrame({"x": x, "y": 3 * x + x % 2}).to_parquet(sample / "line.parquet")
    answer = analyse(
        """
import pandas as pd, seaborn as sns, statsmodels.formula.api as smf
from scipy import stats
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import train_test_split
data = pd.read_parquet("line.parquet")
train, test = train_test_split(data, random_state=0)
print(round(LinearRegression().fit(train[["x"]], train.y).score(test[["x"]], test.y), 3))
print(round(smf.ols("y ~ x", data).fit().params["x"], 2), stats.ttest_ind(data.x, data.y)[1] < 0.01)
sns.heatmap(data.corr(), annot=True)
"""
    )
    assert answer.sources[0].text == "1.0\n3.0 True"
    assert [path.name for path in answer.artifacts] == ["figure_1.png"]


def test_a_qr_code_and_a_plotly_figure(analyse):
    import cv2

    code = "import qrcode, plotly.graph_objects as go\nqrcode.make('灰狼 7').save('qr.png')\n"
    figure, qr = analyse(code + "go.Figure(go.Bar(x=['a'], y=[2])).show()").artifacts
    assert cv2.QRCodeDetector().detectAndDecode(cv2.imread(str(qr)))[0] == "灰狼 7"
    assert figure.name == "figure_1.html" and '"y":[2]' in figure.read_text()


@needs_font
def test_chinese_has_glyphs_under_any_style_and_in_a_word_cloud(analyse):
    answer = analyse(
        """
import matplotlib.pyplot as plt, seaborn
from wordcloud import WordCloud
for change in (
    lambda: plt.style.use("seaborn-v0_8"), seaborn.set_theme, plt.rcdefaults,
    lambda: plt.rcParams.update({"font.sans-serif": ["SimHei"]}),
):
    change()
    plt.figure(); plt.bar(["甲", "乙"], [-1, 2], label="组"); plt.title("被引次数"); plt.legend()
    plt.tight_layout()
for name, word, font in (("a", "灰狼", None), ("b", "森林", None), ("c", "灰狼", "simhei.ttf")):
    WordCloud(font_path=font, random_state=0).fit_words({word: 1}).to_file(f"{name}.png")
"""
    )
    assert not answer.sources and len(answer.artifacts) == 7
    wolf, forest, named = (Image.open(path).tobytes() for path in answer.artifacts[:3])
    assert wolf == named != forest  # Missing glyphs would all be the same box.


def test_a_workbook_is_handed_in_and_comes_back_cleaned(analyse, server, tmp_path):
    upload = tmp_path / "raw data.xlsx"
    pd.DataFrame({"site": [" a", " a", "b"], "n": [1, 1, None]}).to_excel(upload, index=False)
    before = upload.read_bytes()
    code = """
import pandas as pd
data = pd.read_excel("raw data.xlsx").dropna().drop_duplicates()
data.assign(site=data.site.str.strip()).to_excel("clean.xlsx", index=False)
"""
    (clean,) = analyse(code, "Clean this.", files=[upload]).artifacts
    assert (
        pd.read_excel(clean, engine="openpyxl").values.tolist() == [["a", 1]]
        and upload.read_bytes() == before
    )
    assert "has the columns 'site' str, 'n' float64" in prompt_of(server.requests[0])


def test_a_missing_package_is_explained_to_both(make):
    heard = []
    python = make(listener=heard.append).tools["execute_python_code"]
    assert "statsmodels, sklearn" in python.description and "torch" not in python.description
    assert "Use what is here: pandas" in python.invoke("import lifelines")
    assert "Use rjieba" in python.invoke("import jieba")
    assert "pip install lifelines" in heard[0].text


def test_statistics_over_a_text_column_get_advice(make):
    python = make().tools["execute_python_code"]
    python.invoke("import pandas as pd; df = pd.DataFrame({'a': ['x', 'y'], 'b': [1, 2]})")
    for code in ("df.corr()", "df.mean()", "df.groupby('b').mean()", "df.astype(object).mean()"):
        assert "select_dtypes" in python.invoke(code)
    assert "select_dtypes" not in python.invoke("df['c']")


def test_a_package_on_pythonpath_is_seen_and_its_neighbours_are_not(make, tmp_path, monkeypatch):
    (tmp_path / "lab/ours").mkdir(parents=True)
    (tmp_path / "lab/ours/__init__.py").write_text("VALUE = 42")
    (tmp_path / "lab/.env").write_text("secret")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "lab"))
    python = make().tools["execute_python_code"]
    assert python.invoke("import ours; ours.VALUE") == "42"
    assert "secret" not in python.invoke(f"open('{tmp_path}/lab/.env').read()")


def test_the_users_own_environment_runs_confined(make, tmp_path):
    venv = tmp_path / "own"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    with pytest.raises(ResearchAssistantError, match="pip install ipykernel"):
        make(python=venv)
    (packages,) = venv.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    (packages / "lifelines.py").write_text("VALUE = 42")
    (tmp_path / "outside").write_text("secret")

    python = make(python=venv / "bin/python").tools["execute_python_code"]
    assert "lifelines" in python.description
    assert (
        python.invoke("import lifelines, sys; print(lifelines.VALUE, sys.prefix)") == f"42 {venv}"
    )
    assert python.invoke("open('latency.csv').read()").count(",") > 3
    assert "secret" not in python.invoke(f"open('{tmp_path}/outside').read()")


@pytest.mark.parametrize("given", ["no-such-python", "/bin/true", "."])
def test_what_is_no_python_is_refused(make, given):
    with pytest.raises(ResearchAssistantError, match=r"`python` .* is not a Python"):
        make(python=given)
