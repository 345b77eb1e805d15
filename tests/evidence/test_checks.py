"""An answer's numbers, quotations and citations are traced to sources, or flagged."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from research_assistant.evidence.checks import check_answer
from research_assistant.results import Answer, Source, Step


def page(text, number=1, **details):
    return Source(number=number, kind="file", locator="notes.md", text=text, **details)


def turn(text, *sources, question="What?", steps=()):
    return Answer(question=question, text=text, status="answered", sources=sources, steps=steps)


def verdicts(*args, earlier=(), context="", **options):
    return [(c.text, c.supported) for c in check_answer(turn(*args, **options), earlier, context)]


def is_supported(*args, **options):
    [(_, supported)] = verdicts(*args, **options)
    return supported


@pytest.mark.parametrize(
    ("claim", "evidence"),
    [
        *[(c, "5766.666") for c in ("5766.67", "5,767", "about 5,800", "5.8 thousand", "5.8k")],
        *[(c, "5766.666") for c in ("over 5,700", "约5800篇", "5800左右", "５７６７", "`5767`")],
        ("85.3%", "0.853"),
        ("0.853", "85.3%"),
        ("百分之八十五", "0.853"),
        ("共有1.2万篇", "12034"),
        ("120,000,000", "1.2亿"),
        ("八百二十篇", "820"),
        ("5 tools", "It has five tools."),
        ("It fell by 3.2%", "-0.032"),
        ("−3.2", "-3.2"),
        ("0.85", "ratio 0·85"),
        ("10,000", "10 000 people"),
        ("$5.8 million", "revenue_millions\n5.8"),
        ("March 15, 2023", "2023-03-15 10:00"),
        ("2023年3月15日", "on 15 March 2023"),
        ("July 5, 2020", "July 3–5, 2020"),
        ("July 9, 2021", "Received 2021.07.09."),
        ("20 mmHg", "a fall of 20 mm Hg"),
        ("GPT 4", "GPT-4"),
        ("820.", "820"),
        ("in 8 episodes", "He is in 9 episodes; she has 8 episodes."),
    ],
)
def test_a_number_is_found_however_it_is_written(claim, evidence):
    assert is_supported(claim, page(evidence))


@pytest.mark.parametrize(
    ("claim", "evidence"),
    [
        *[("820", e) for e in ("8200", "1820", "1,820", "0.820x", "820.9", "-820", "A820")],
        *[(c, "5766.666") for c in ("5,800", "5766.76", "5766", "about 5,900", "over 5,800")],
        ("about 1,000", "1400"),
        ("3 cats", "2.6"),
        ("-3.2", "3.2"),
        ("500%", "5"),
        ("8.53%", "0.853"),
        ("1.2亿", "12000"),
        ("12 cats", "As shown [12]."),
        ("April 15, 2023", "2023-03-15"),
        ("May 3, 2023", "2023-03-05"),
        ("forty-two", "41"),
        ("9%", "Of 9 patients"),
        ("in 8 episodes", "She is in 9 episodes of season 8."),
    ],
)
def test_another_number_is_no_support(claim, evidence):
    assert not is_supported(claim, page(evidence))


@pytest.mark.parametrize(
    "text",
    [
        "1. One\n2. Two\n   10) Ten\n   11) More",
        "## 2.1 Results\n**3. Next**\n1、第一",
        "Either (1) this or (2) that. Step 3 follows.",
        "| # | Name |\n|---|---|\n| 1 | a |\n| 2 | b |",
        "GPT-4, COVID-19 and 3D in 2024_report.pdf",
        '```python\nx = [1]\nprint("a b", 820)\n```\nUse `head(5)`.',
        "See [1](notes/2.md), x[1], values[0] and [this][3].",
        "It's the authors' view, and the '90s aren't the students' either.",
        'The "papers" table, "my notes.pdf" and "cited_by".',
        "There are two reasons.",
        "> **Note:** this is mine.",
    ],
)
def test_what_is_no_claim(text):
    assert verdicts(text) == []


def test_what_the_model_was_handed_is_no_claim():
    assert verdicts(
        'On December 25, 2026, 25 of the top 5 "graph models" since 2022 date from 2026.',
        question="And the top five graph models?",
        earlier=[turn("Some.", question="Papers since 2022?")],
        context="Today is 2026-12-25.",
    ) == [("25", False)]


def test_an_earlier_answer_is_no_evidence_but_its_sources_are():
    old, new = page("820", 1), page("820", 2)
    earlier = [turn("77", old), turn("", new)]
    checks = check_answer(turn("820. Or 77. Again 820 [1]."), earlier)
    assert [check.source for check in checks] == [new, None, old, old]


def test_a_papers_details_are_evidence():
    paper = page("Text.", title="Deep Nets", year=2019, page=7)
    assert verdicts('"Deep nets" (2019), page 7, has 7 parts.', paper) == [
        *[("Deep nets", True), ("2019", True), ("7", True), ("7", False)]
    ]


PASSAGE = "We can't. They say the inter-\nnational Model’s gain of 3.5 points is real. 表现很好。"


@pytest.mark.parametrize("marks", ['""', "“”", "''", "‘’", "「」", "『』", "«»", ("\n> ", "\n")])
@pytest.mark.parametrize(
    ("words", "found"),
    [
        ("THE  international model's **gain**,", True),
        ("say the … is real.", True),
        ("表现很好", True),
        ("is real … say the", False),
        ("gain of 35 points", False),
        ("we can", False),
        ("ain of", False),
        ("表现很差", False),
    ],
)
def test_quotations(marks, words, found):
    assert verdicts(f"It says {marks[0]}{words}{marks[1]}", page(PASSAGE)) == [(words, found)]


def test_a_block_quotation_ends_before_its_citation_and_credit():
    text = "> They say the\n> international model's gain [1]\n> — Someone"
    assert [supported for _, supported in verdicts(text, page(PASSAGE))] == [True, True]


def test_a_quotation_may_hold_another():
    assert verdicts('So "the "gain" is fake".', page("the gain is real")) == [
        ('the "gain" is fake', False)
    ]


def test_inch_marks_are_not_quotation_marks():
    assert verdicts('A 5" and a 7" disk.', page("5, 7")) == [("5", True), ("7", True)]


def test_citations_need_a_source():
    assert verdicts("So[1][3], [1, 4], [1-2], [1-3], 见【2】 [^1].", page("a"), page("b", 2)) == [
        *[("[1]", True), ("[3]", False), ("1", True), ("4", False)],
        *[("[1-2]", True), ("[1-3]", False), ("【2】", True), ("[^1]", True)],
    ]


def test_a_citation_of_the_wrong_source_is_flagged():
    sources = page("820"), page("77", 2)
    assert verdicts("It is 820. [2] Or 77 [2].", *sources) == [
        *[("820", True), ("[2]", False), ("77", True), ("[2]", True)]
    ]
    assert all(ok for _, ok in verdicts("It is 820, not 77 [2].", *sources))


def test_a_small_number_in_an_uncited_passage_needs_its_word():
    sources = page("It has 20 mutations."), page("See part 2 on 3 genes.", 2)
    assert verdicts("20 mutations, 3 genes, 2 deletions [1]", *sources) == [
        *[("20", True), ("3", True), ("2", False), ("[1]", True)]
    ]


def python(code, output=""):
    return Step(tool="execute_python_code", args={"code": code}, observation=output)


def ran(text, *steps):
    shown = [step for step in steps if step.observation and "code" in step.args]
    sources = [Source(kind="code", locator=s.args["code"], text=s.observation) for s in shown]
    return turn(text, *sources, steps=steps)


@pytest.mark.parametrize(
    ("code", "supported"),
    [
        ("print(820)", False),
        ("x = 820\nx", False),
        ('print("mean is\\n820")', False),
        ("x = 819.96\nprint(f'{x:.0f}')", False),
        ("print('n: ' + str(820))", False),
        ("print('%d' % 820)", False),
        ("print(820 + 0)", False),
        ("d = {}\nd['a'] = 820\nfor v in d.values():\n    print(v)", False),
        ("def f(x):\n    return x\nprint(f(820))", False),
        ("print(pd.DataFrame({'a': [100,820]}))", False),
        ("!echo 820", False),
        ("print(400 + 420)", False),
        ("x = 820\nx = df.n.sum()\nprint(x)", True),
        ("a = 820\nprint(a * 2 / 2)", False),
        ("print(df[df.n == 820].head(820).n[820])", True),
        ("print(round(df.n.mean(), 820))  # 820?", True),
    ],
)
def test_python_supports_what_it_computed_and_not_what_was_typed(code, supported):
    [check] = check_answer(ran("It is 820.", python(code, "820")))
    assert check.supported == supported


def test_an_echo_is_followed_across_turns():
    earlier = [ran("Done.", python("x = 820; s = 'all is well'"))]
    answer = ran('820, "all is well"', python("print(x, s)", "820 all is well"))
    assert [check.supported for check in check_answer(answer, earlier)] == [False, False]


def test_a_number_stays_supported_when_it_is_typed_later():
    answer = ran("820", python("print(len(df))", "820"), python("print(820)", "820"))
    assert check_answer(answer)[0].source == answer.sources[0]


@pytest.mark.parametrize(
    "write",
    [
        Step(
            tool="manage_files",
            args={"action": "write", "filepath": "./notes.md", "content": "n 820"},
            observation="Wrote.",
        ),
        python("with open('notes.md', 'w') as f:\n    f.write('n 820')"),
    ],
)
def test_a_file_that_the_model_wrote_is_no_support(write):
    read = Step(tool="manage_files", args={"action": "read"}, observation="n 820")
    assert not is_supported("820", page("n 820"), steps=(write, read))
    assert is_supported("820", page("n 820"), steps=(read, write))
    assert is_supported("820", replace(page("n 820"), locator="other.md"), steps=(write, read))
    printed = ran("820", write, python("print(open('notes.md').read())", "n 820"))
    assert not check_answer(printed)[0].supported


@pytest.mark.parametrize(
    ("sql", "rows", "supported"),
    [
        ("SELECT 820", "820\n820", False),
        ("SELECT 820 AS n FROM t", "n\n820", False),
        ("SELECT sum(n > 820) FROM t", "sum(n > 820)\n4", False),
        ("WITH v(n) AS (VALUES (820)) SELECT n FROM v", "n\n820", False),
        ("SELECT * FROM (SELECT 'n is 820' AS s)", "s\nn is 820", False),
        ("SELECT n FROM t UNION SELECT 820", "n\n820", False),
        ("SELECT n FROM t WHERE n = 820 LIMIT 820", "n\n820", True),
        ("SELECT 820 AS guess, count(*) FROM t", "guess | count(*)\n820 | 820", True),
        ("SELECT 400 + 420", "400 + 420\n820", False),
        ("SELECT name FROM t", "name" + "\nx" * 820, True),
    ],
    ids=lambda value: str(value)[:40],
)
def test_sql_supports_what_the_database_returned(sql, rows, supported):
    assert is_supported("820", Source(kind="sql", locator=sql, text=rows)) == supported


def test_a_cut_result_supports_its_total_and_not_the_rows_shown():
    rows = Source(kind="sql", locator="SELECT a FROM t", text="a\nx\ny")
    step = Step(tool="query_sqlite", args={}, observation="a\nx\ny\n\nShowing 2 of 1,234 rows.")
    assert verdicts("1234, or 2", rows, steps=(step,)) == [("1234", True), ("2", False)]


def test_an_extra_tool_does_not_support_its_own_arguments():
    source = Source(kind="tool", locator='double({"n": 820})', text="820 doubled is 1640")
    assert verdicts("820 gives 1640", source) == [("820", False), ("1640", True)]


PIECES = [
    *"\"'“”「」[]【】()`>\n\0 .,-%^*|…万十亿²٣İ\ud800",
    "1",
    "820",
    "0",
    "e999",
    "```",
    "May ",
]
TEXTS = st.lists(st.sampled_from([*PIECES, "word", "SELECT ", "[1]", "9" * 50]), max_size=25).map(
    "".join
)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(TEXTS, TEXTS, st.sampled_from(["file", "sql", "code", "tool"]))
def test_any_text_gives_spans_in_order_that_do_not_overlap(text, other, kind):
    source = Source(number=1, kind=kind, locator=other + text, text=f"{other}\n{text}")
    done = 0
    for check in check_answer(turn(text, source), context=other):
        assert check.text and check.start >= done
        done = check.start + len(check.text)
        assert text[check.start : done] == check.text


def test_every_source_of_a_long_range_must_exist():
    sources = [page("a", number) for number in range(1, 46)]
    assert verdicts("So [1-45], [1-60].", *sources) == [("[1-45]", True), ("[1-60]", False)]
