"""A result is evidence only if its inputs came from the user or a source."""

import pytest

from research_assistant.evidence.checks import check_answer
from research_assistant.results import Answer, Source, Step
from tests.chat_server import calls, says

MADE_UP = "computed from numbers that are in no source"
QUESTION = "What is the result for my data?"


def python(code):
    return calls("tools", "execute_python_code", code=code)


def sql(query):
    return calls("tools", "query_sqlite", sql_query=query)


def outcomes(answer):
    return [(check.text, check.verdict, check.reason) for check in answer.checks]


def check_code(*cells, question=QUESTION, passage="", output="47.31", text="It is 47.31."):
    """The verdicts on an answer, after cells of which only the last printed something."""
    steps = [Step(tool="execute_python_code", args={"code": c}, observation="") for c in cells[:-1]]
    steps += [Step(tool="execute_python_code", args={"code": cells[-1]}, observation=output)]
    sources = [Source(number=2, kind="code", locator=cells[-1], text=output)]
    if passage:
        steps.insert(0, Step(tool="search", args={}, observation=passage))
        sources.insert(0, Source(number=1, kind="file", locator="paper.pdf", text=passage))
    answer = Answer(
        question=question, text=text, status="answered", steps=tuple(steps), sources=tuple(sources)
    )
    return [check.verdict for check in check_answer(answer)]


def test_results_of_made_up_numbers_are_flagged_and_those_of_the_users_are_not(make, server):
    t_test = "from scipy import stats\nprint(stats.ttest_ind([5.1, 4.9, 6.2], [7.3, 6.8, 8.4]))"
    cases = [
        (python("from statistics import mean\nmean([12.5, 14.1, 19.3])"), "15.3"),
        (python("print(819+1)"), "820"),
        (python(t_test), "-3.38"),
        (python("import random\nrandom.seed(0)\nprint(random.random())"), "0.844"),
        (sql("SELECT avg(x) FROM (SELECT 21.5 AS x UNION ALL SELECT 33.7)"), "27.6"),
    ]
    assistant = make()
    for call, figure in cases:
        server.script(call, says(f"It is {figure}."))
        assert outcomes(assistant.ask(QUESTION)) == [(figure, "not_found", MADE_UP)]
    given = "Simulate with 12.5, 14.1, 19.3; 819; 5.1, 4.9, 6.2; 7.3, 6.8, 8.4; 21.5 and 33.7."
    for call, figure in cases:
        server.script(call, says(f"It is {figure}."))
        assert outcomes(assistant.ask(given)) == [(figure, "found", "")]


def test_made_up_data_is_followed_through_files_and_turns(make, server):
    write = calls("tools", "manage_files", action="write", filepath="d.csv", content="x\n31\n46\n")
    server.script(
        write, python("import pandas as pd\ndf = pd.DataFrame({'x': [17, 58]})"), says(".")
    )
    assistant = make()
    assistant.ask("Prepare.")
    for code, figure in [("df.x.mean()", "37.5"), ("pd.read_csv('d.csv').x.mean()", "38.5")]:
        server.script(python(f"print({code})"), says(f"It is {figure}."))
        assert outcomes(assistant.ask(QUESTION)) == [(figure, "not_found", MADE_UP)]
    server.script(python("print(37.5 * 2)"), says("It is 75."))
    assert outcomes(assistant.ask("And doubled?")) == [("75", "not_found", MADE_UP)]


def test_a_figure_copied_from_a_query_can_be_worked_on(make, server):
    query = sql("SELECT citations FROM papers WHERE title = 'ReAct'")
    server.script(query, python("print(5300 / 12)"), python("441.67 * 2"), says("441.7 or 883.3."))
    assert [check.verdict for check in make().ask("ReAct, by month?").checks] == ["found"] * 2


@pytest.mark.parametrize(
    "code",
    [
        "a, b = 13.2, 71.9\nprint(f'{a / b:.2f}')",
        "print(round(np.std([3, 5, 8]), 2))",
        "xs = [13.2, 71.9]\nprint(sum(xs) / len(xs))",
        "t = 0\nfor x in [13.2, 71.9]:\n    t += x\nprint(t)",
        "xs = []\nxs.append(13.2)\nxs.append(71.9)\nprint(np.mean(xs))",
        "d = {'a': 13.2, 'b': 71.9}\nprint(sum(d.values()))",
        "def f(xs):\n    return sum(xs) / len(xs)\nprint(f([13.2, 71.9]))",
        "def main():\n    print(13.2 * 71.9)\nmain()\nplt.show()",
        "import io\nprint(pd.read_csv(io.StringIO('x,y\\n13,71\\n15,88')).x.mean())",
        "import json\nprint(sum(json.loads('[13.2, 71.9]')))",
        "print(sum(float(x) for x in '13.2 71.9'.split()))",
        "pd.DataFrame({'x': [13, 71]}).to_csv('a.csv')\nprint(pd.read_csv('a.csv').x.mean())",
        "with open('a.txt', 'w') as f:\n    f.write('13\\n71')\nprint(np.loadtxt('a.txt').mean())",
        "print(stats.fisher_exact([[13, 71], [25, 58]]))",
        "print(stats.ttest_ind_from_stats(mean1=13.2, std1=2.7, nobs1=41))",
        "print(stats.norm.cdf(1.37))",
        "from sklearn import svm\nm = svm.SVR()\nm.fit([[13], [71]], [25, 58])\nprint(m.coef_)",
        "print(np.random.normal(50, 10, 100).mean())",
        "rng = np.random.default_rng(0)\nx = rng.normal(50, 10, 99)\nprint(x.mean())",
        "from random import gauss\nprint(sum(gauss(50, 10) for _ in range(99)))",
        "print(np.random.rand(len(df)).mean())",
        "print(eval('819+1'))",
        "from numpy import random as r\nprint(r.rand())",
        "class A:\n    def m(self):\n        return 13.2 * 71.9\nprint(A().m())",
        "print(stats.norm.rvs(size=99).std())",
        "df = pd.read_csv('real.csv')\nprint(np.mean([13.2, 71.9]))",
        "print('=' * 50)\nprint('Mean:', np.mean([13.2, 71.9]))",
    ],
)
def test_other_made_up_inputs(code):
    assert check_code(code) == ["not_found"]


@pytest.mark.parametrize(
    "code",
    [
        "print(stats.ttest_ind(df.x, [13.2, 71.9]))",
        "print(df.x.sum() + 517)",
        "df['y'] = [13.2, 71.9]\nprint(df.y.mean())",
        "df['y'] = np.random.normal(50, 10, len(df))\nprint(df.y.mean())",
        "print(df.x.mean(), 13.2 * 71.9)",
        "c.execute('INSERT INTO t VALUES (13.2), (71.9)')\nc.execute('SELECT avg(x) FROM t')",
        "print(60 * 24 / 7)",
        "print(pd.Series(['ill', 'well', 'ill']).value_counts())",
    ],
)
def test_where_code_cannot_tell(code):
    assert check_code(code) == ["not_checked"]


@pytest.mark.parametrize(
    "code",
    [
        "print(df.x.mean() * 100 / 12 / 60)",
        "print(df.x.mean() + 1.96 * df.x.std() / len(df) ** 0.5)",
        "print((df.kg * 2.205 / (df.cm / 100) ** 2).mean())",
        "limit = 37.5\nprint(round((df.t > limit).mean(), 14))",
        "print(df[df.age.between(18, 65)].iloc[17:43, [3, 5]].head(15).sum())",
        "print(df.x.quantile([0.15, 0.85]), np.percentile(df.x, [2.5, 97.5]))",
        "print(df.groupby(pd.cut(df.age, [0, 18, 65])).x.mean())",
        "print(pd.cut(df.age, bins=[0, 18, 65], labels=['a', 'b']).value_counts())",
        "for t in [0.35, 0.45]:\n    print(t, (df.p > t).mean())",
        "print(stats.bootstrap((df.x,), np.mean, n_resamples=2500, rng=np.random.default_rng(7)))",
        "from sklearn.cluster import KMeans\nprint(KMeans(15).fit(df).inertia_)",
        "import matplotlib.pyplot as plt\nprint(df.x.mean())\nplt.ylim(0, 45)",
        "import h5py\nprint(h5py.File('a.h5')['x'][:].mean())",
        "print(stats.ttest_1samp(df.x, 36.6))",
        "import csv\nn = 0\nfor r in csv.DictReader(open('a.csv')):\n"
        "    if float(r['x']) > 37:\n        n += 1\nprint(n)",
        "print(sum(1 for x in df.x if x > 37))",
        "print(df.x.apply(lambda x: 1 if x > 37 else 0).mean())",
        "d = pd.read_csv('a.csv', nrows=517)\nprint('=' * 50)\nprint(f'{d.x.mean():.2f}')",
        "rng = np.random.default_rng(42)\n"
        "b = [rng.choice(df.x, len(df)).mean() for _ in range(2500)]\n"
        "print(np.percentile(b, [2.5, 97.5]))",
        "b = []\nfor _ in range(2500):\n    i = np.random.randint(0, len(df), len(df))\n"
        "    b.append(df.x.values[i].mean())\nprint(np.std(b))",
        "def boot(x, n=2500):\n    return [np.random.choice(x, len(x)).mean() for _ in range(n)]\n"
        "print(np.std(boot(df.x, 3500)))",
        "print(np.random.normal(df.x.mean(), df.x.std(), 2500).max())",
        "from sklearn.ensemble import RandomForestClassifier as F\n"
        "m = F(n_estimators=250, random_state=42).fit(df[['a', 'b']], df.y)\nprint(m.oob_score_)",
        "np.random.seed(42)\nplt.plot([13, 71])\nprint(df.sample(25, random_state=42).x.mean())",
        "print(query_sqlite('SELECT x FROM t WHERE y > 37 LIMIT 45').x.mean())",
        "print(df.grade.map({'a': 14, 'b': 27}).mean())",
        "print({'mean': df.x.mean(), 'limit': 37.5})",
        "import os\nprint(len(os.listdir('.')))",
    ],
)
def test_constants_and_parameters_applied_to_real_data(code):
    assert check_code(code) == ["found"]


@pytest.mark.parametrize(
    ("given", "code"),
    [
        ("Average [13, 71, 25].", "print(np.mean([13, 71, 25]))"),
        ("Of 1,250 people, forty-three died.", "print(43 / 1_250 * 100)"),
        ("三百二十人中有百分之十五患病", "print(320 * 0.15)"),
        ("It costs $57, less 17%.", "print(57 * 0.83)"),
        ("3.7 million over 41 years", "print(3.7 / 41, 3_700_000 / 41)"),
        ("A mean of 13.2468 (SD 2.7), n = 41", "print(13.25 + 1.96 * 2.7 / math.sqrt(41))"),
        ("Ann has 17 dozen eggs and sells half, at $3.", "eggs = 17 * 12\nprint(eggs * 0.5 * 3)"),
        ("Add up 1 to 250.", "print(sum(range(1, 251)))"),
        ("13.2, 71.9", "print(sum(x > 37 for x in [13.2, 71.9]) / 2)"),
        ("How many r are in strawberry?", "print('strawberry'.count('r'))"),
    ],
)
def test_inputs_from_the_user_or_a_source(given, code):
    assert check_code(code, question=given) == ["found"]
    assert check_code(code, passage=given) == ["found"]
    assert check_code(code) != ["found"]


def test_random_numbers_that_the_user_asked_for():
    code = "print((np.random.randint(1, 7, (25000, 2)).sum(axis=1) == 7).mean())"
    assert check_code(code, question="Simulate two dice.") == ["found"]
    assert check_code(code, question="What did the randomised trial find?") == ["not_found"]
    made_up = "print(np.random.choice([13.2, 71.9], 99).mean())"
    assert check_code(made_up, question="Bootstrap my data.") == ["not_found"]


def test_labels_tell_one_cells_results_apart():
    code = "print('Real:', df.x.mean())\nprint(f'Other: {13.2 * 71.9}')"
    verdicts = check_code(code, output="Real: 47.31\nOther: 949.08", text="47.31. Then 949.08.")
    assert verdicts == ["found", "not_found"]


def test_a_bound_on_a_p_value_needs_real_inputs_too():
    said = {"output": "pvalue=0.0003", "text": "It has p < 0.001."}
    assert check_code("print(stats.ttest_ind([13, 15], [71, 88]))", **said) == ["not_found"]
    assert check_code("print(stats.ttest_ind(df.a, df.b))", **said) == ["found"]


@pytest.mark.parametrize(
    ("kind", "locator", "verdict"),
    [
        ("sql", "SELECT 13.2 * 71.9 AS n", "not_found"),
        ("sql", "SELECT 13.2 * 71.9 AS n FROM t", "not_found"),
        ("sql", "WITH v(x) AS (VALUES (13), (71)) SELECT sum(x) AS n FROM v", "not_found"),
        ("sql", "SELECT abs(random()) % 100 AS n", "not_found"),
        ("sql", "SELECT sum(x) + 517 AS n FROM t", "not_checked"),
        ("sql", "SELECT round(100.0 * sum(x > 37) / count(*), 2) AS n FROM t", "found"),
        ("sql", "WITH v AS (SELECT x FROM t WHERE y > 37) SELECT avg(x) AS n FROM v", "found"),
        ("sql", "SELECT x AS n FROM t ORDER BY random() LIMIT 25", "found"),
        ("tool", 'mean({"values": [13.2, 71.9]})', "not_checked"),
        ("tool", 'look_up({"id": 517, "limit": 25})', "found"),
    ],
)
def test_queries_and_tools(kind, locator, verdict):
    source = Source(kind=kind, locator=locator, text="n\n47.31")
    answer = Answer(question=QUESTION, text="47.31", status="answered", sources=(source,))
    assert [check.verdict for check in check_answer(answer)] == [verdict]


@pytest.mark.parametrize("question", ["Sort [9, 3, 1, 7, 5].", "Sort 9, 3, 1, 7 and 5."])
@pytest.mark.parametrize("output", ["[1, 3, 5, 7, 9]", "[1 3 5 7 9]", "1\n3\n5\n7\n9"])
@pytest.mark.parametrize("text", ["It is [1, 3, 5, 7, 9].", "It is 1, 3, 5, 7 and 9."])
def test_the_users_own_list_is_not_flagged(question, output, text):
    code = "print(sorted([9, 3, 1, 7, 5]))"
    assert set(check_code(code, question=question, output=output, text=text)) <= {"found"}


@pytest.mark.parametrize(
    ("output", "text"),
    [
        ("2.254e+04\n464.00", "The sum is 22,540 and the mean is 464.00."),
        ("mean 464.00\nsum 2.254e+04", "It is 22,540, against 464.00."),
        ("       sum_sq      F\nx   2.254e+04  464.00", "For x it is 22,540 (F = 464.00)."),
        ("F-statistic:    464.00   AIC:     2.254e+04", "F is 464.00 with an AIC of 22,540."),
        ("Model:  OLS   F-statistic:   464.00\nAIC:  2.254e+04   Df:  3", "F = 464.00 (22,540)."),
        ("Df:    464.00   R2:         0.5\nN:        462   AIC:  2.254e+04", "22,540 (464.00)"),
        ("tau2 0", "tau² = 0"),
        ("tau2 0\nI2 0", "τ² = 0 and I² = 0%"),
        ("tau2    0\nQ    1.3", "tau² = 0"),
        ("chi2 141", "chi² = 141"),
    ],
)
def test_true_figures_in_a_programs_notation(output, text):
    assert set(check_code("print(fit(df))", output=output, text=text)) == {"found"}


@pytest.mark.parametrize(
    ("code", "verdict"),
    [
        ("tau2 = max(0, (q - 4) / c)", "found"),
        ("tau2 = (q - 4) / c if q > 4 else 0", "found"),
        ("tau2 = (q - 4) / c\nif tau2 < 0:\n    tau2 = 0", "found"),
        ("tau2 = 0", "not_found"),
    ],
)
def test_a_limit_that_the_data_reached_is_a_result(code, verdict):
    cells = "q, c = df.q.sum(), df.w.sum()", f"{code}\nprint('tau2', tau2)"
    assert check_code(*cells, output="tau2 0", text="tau² = 0") == [verdict]
