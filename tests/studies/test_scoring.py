import datetime
import json
from pathlib import Path

import pytest

from research_assistant import is_right
from research_assistant.errors import SettingsError
from research_assistant.results import Answer
from research_assistant.studies.runs import Question, Run
from research_assistant.studies.scoring.scorers import (
    check_scorer,
    read_verdict,
    score_runs,
)
from research_assistant.studies.scoring.typed import is_right_value

OLDER = "Who is older, Ann Lee or Bo Chen?"
RIGHT = [
    ("Among 120 adults, OR 1.5 (95% CI 1.1 to 2.0).", 1.5),
    ("The odds ratio = 1.5.", "OR 1.5"),
    ("It gave OR = 1.5.", "OR 1.5"),
    ("It fell by 20 mm Hg.", "20 mmHg"),
    ("It fell by 20 mmHg.", "20 mm Hg"),
    ("下降了20毫米汞柱。", "20 mmHg"),
    ("发表于2021.07.09。", "9 July 2021"),
    ("There are 6 singers [1].", 6),
    ("There are **six**.", 6.0),
    ("6", "6 singers"),
    ("一共有三篇论文。", "3"),
    ("It is 5766.666.", "5766.67"),
    ("About $5,766.67", 5766.666666666667),
    ("25%", 0.25),
    ("There are no such papers.", 0),
    ("Joe Sharp, aged 52, from the Netherlands, is oldest.", "Joe Sharp"),
    ("Paris is not only the capital.", "Paris"),
    ("12, or 40% of them.", 12),
    ("It is 4, not 3.", 4),
    ("2 * 8 = 16. 16 - 3 = 13. 13 + 5 = 18. She makes $18.", 18),
    ("There are 6:\n1. A\n2. B\n3. C\n4. D\n5. E\n6. F", 6),
    ("The mean is 34.5, the least 25 and the most 52.", 34.5),
    ("It was the _Café Müller_.", "cafe muller"),
    ("In Paris, France, of course.", "Paris"),
    ("首都是北京。", "北京"),
    ("作者是张三。", "张三"),
    ("In the U.S.", ("United States", "US")),
    ("On March 4th, 2022.", datetime.date(2022, 3, 4)),
    ("2022年3月4日", "4 March 2022"),
    ("It uses GPT 4.", "GPT-4"),
    ("Yes, both are.", "yes"),
    ("不是，他是医生。", "否"),
    ("No.", False),
    ("Ann Lee is older than Bo Chen.", "Ann Lee", OLDER),
    ("Of Ann Lee and Bo Chen, Bo Chen is older.", "Bo Chen", OLDER),
    ("2020, with 14 papers.", 2020, "Which had more, 2019 or 2020?"),
    ("It is 7.38.", 7.375),
    ("0.005 g", "5 mg"),
    ("It costs 40 dollars.", "$40"),
    ("5毫克", "5 mg"),
    ("1 1/2", 1.5),
    ("10⁶", 1_000_000),
    ("The lungs.", "Lung"),
    ("A lack of vitamin A.", "Vitamin A"),
    ("No, it is Paris.", "Paris"),
    ("A good guess is (B), not C.", "B"),
    ("The pancreas.", "B", "Which? A) Liver B) Pancreas"),
    ("All 5 are.", 5, "How many of the 5 papers are open?"),
    ("$2\\frac{1}{2}$", "2.5"),
    ("2½ hours", "2.5"),
    ("three quarters", "0.75"),
    ("10 500", "10500"),
    ("25/03/2022", "2022-03-25"),
    ("25.03.2022", "2022-03-25"),
    ("between 5 and 10", "5-10"),
    ("差异非常显著。", "显著"),
    ("差异不显著。", "不显著"),
    ("It is non-small cell lung cancer.", "non-small cell lung cancer"),
    ("HER2-positive", "HER2+"),
    ("r = 0.10", 0.1),
    ("over 5 years", "> 5 years"),
    ("5‰", "0.5%"),
    ("四分之三", 0.75),
    ("两个半小时", 2.5),
    ("It took two and a half hours.", 2.5),
    ("At 12:30.", "12:30"),
    ("03/25/2022", "2022-03-25"),
    ("It fell from 10 to 5.", 5),
    ("There were no deaths among 120 patients.", 120),
    ("He did not visit Rome.", "Rome", "Which city did he not visit?"),
    ("2019", "in 2019"),
    ("5 mg/kg", "5 mg per kg"),
    ("In 2019 45 papers appeared.", 45),
    *[(text, 0.5) for text in ("half", "About half of the patients.", "一半")],
    ("half a million", 500_000),
    ("covid 19", "COVID-19"),
    ("COVID-19", "covid 19"),
    ("1/0", "1/0"),
    ("It was noninferior to warfarin.", "non-inferior"),
    ("It was an RCT.", "randomised controlled trial (RCT)"),
    ("A randomised controlled trial.", "randomised controlled trial (RCT)"),
    ("It tested whether metformin lowers HbA1c.", "metformin"),
    ("Of 40, 12 were not eligible.", 12),
    ("以上12例均完成。", 12),
    ("10 mg to 20 mg", "10-20 mg"),
    ("3000米", "3公里"),
    ("On 9 July 2021.", "July"),
    ("The mean was 12.3 (SD 2.1, 95% CI 10.1 to 14.5, n = 40).", 12.3),
    ("- smoking\n- BMI\n- sex\n- age", "age, sex, BMI, smoking"),
    ("Okoro & Tanabe", "Okoro and Tanabe"),
    *[(text, "B") for text in ("b", "_B_", "答案：Ｂ", "选B", "**B**. Pancreas; A is the liver")],
    ("The best option is B, and C is close.", "B"),
]
WRONG = [
    ("Give 5 mg OR 10 mg.", "10 mg"),
    ("It is 3 OR 4.", 4),
    ("It grew by 20 mm.", "20 mm Hg"),
    ("On 2021.07.09.", "7 September 2021"),
    ("It is unclear whether the difference is significant.", "significant"),
    ("Not sure if it is significant", "significant"),
    ("差异是否显著？", "显著"),
    ("Adverse events were not observed.", "adverse events"),
    ("Heterogeneity could not be shown.", "heterogeneity"),
    ("相关性不存在。", "相关性"),
    ("3并不是答案", 3),
    *[(text, 0.5) for text in ("The half-life is long.", "In the second half", "more than half")],
    ("1/0", 1),
    ("1/0", 0),
    ("5 mg to 10 mg", 10),
    ("between three and five", 5),
    ("100人以上", 100),
    ("Not an RCT.", "randomised controlled trial (RCT)"),
    ("USA", "Paris (USA)"),
    ("Option A or option B", "B"),
    ("A) Liver\nB) Lung", "A"),
    ("un-randomised", "randomised"),
    ("ex vivo", "in vivo"),
    ("5 patients", "5 mg"),
    ("40 kg", "$40"),
    ("不具有统计学显著性", "显著"),
    ("It was not found to be statistically significant.", "significant"),
    ("The effect was non-significant.", "significant"),
    ("non-small cell lung cancer", "small cell lung cancer"),
    ("It was a non-randomised trial.", "randomised"),
    ("差异不显著。", "显著"),
    ("HER2-", "HER2+"),
    ("less than 5 years", "> 5 years"),
    ("It took two and a half hours.", "2"),
    ("three quarters", "3"),
    ("$\\sqrt{2}$", "2"),
    ("$2\\pi$", "2"),
    ("10 500 people", "500"),
    ("12:30", "12"),
    ("5‰", "5%"),
    ("non-normal", "normal"),
    ("两者不相关", "相关"),
    ("不服从正态分布", "正态分布"),
    ("非线性", "线性"),
    ("not very effective", "effective"),
    ("South Asia", "South East Asia"),
    ("Acute leukemia", "Acute Myeloid Leukemia"),
    ("r = 0.14", 0.1),
    ("HER2+", "HER2-"),
    ("4/3/2022", "2022-03-04"),
    ("不选B", "B"),
    ("2√3", 2),
    ("It was not on 4 March 2022.", "2022-03-04"),
    ("Answer: A protein, so B.", "A"),
    ("- Rome\n- Oslo\n- Paris\n- Bern", "Paris"),
    ("0.54", "1/2"),
    *[(text, 3) for text in ("13", "3.4", "-3", "3 or 4", "2 or 3", "3-4", "3或4", "三四篇")],
    *[(text, 3) for text in ("between 3 and 4", "not 3", "It isn't 3.", "不是3", "more than 3")],
    *[(text, 3) for text in ("Seven [3].", "1. A\n2. B\n3. C", "1, 2, 3", "GPT-3", "")],
    ("3 papers or 4 papers", 3),
    ("1 2 3 4 5 6 7", 3),
    ("I saw 3 tables. The answer is 9.", 3),
    ("7.4", 7.375),
    ("5 g", "5 mg"),
    ("5 ml", "5 mg"),
    ("A or B", "A"),
    ("A liver.", "A", "Which? A) Spleen B) Liver"),
    ("Okoro, not Tanabe", "Okoro and Tanabe"),
    ("Bo, Al", "Al, Bo", "In what order?"),
    ("5766.6", "5766.67"),
    ("6000", 5766.666666666667),
    ("A Parisian.", "Paris"),
    ("It is not in Paris.", "Paris"),
    ("Paris or Rome", "Paris"),
    ("Paris, Rome or Oslo", "Paris"),
    ("It could be Rome, Oslo, Paris, Bern.", "Paris"),
    ("北京或上海", "北京"),
    ("C++", "C"),
    ("March 5, 2022", "2022-03-04"),
    ("There is no information.", "no"),
    ("There is no information.", 0),
    ("Yes and no.", "yes"),
    ("不是", "是"),
    (OLDER, "Ann Lee", OLDER),
    ("Bo Chen is older than Ann Lee.", "Ann Lee", OLDER),
    ("Of the 5 papers, 3 are.", 5, "How many of the 5 papers are open?"),
    ("I could not find the 5 papers.", 5, "How many of the 5 papers are open?"),
]


@pytest.mark.parametrize("case", RIGHT, ids=str)
def test_right(case):
    assert is_right(*case)


@pytest.mark.parametrize("case", WRONG, ids=str)
def test_wrong(case):
    assert not is_right(*case)


def said(text, status="answered"):
    return Answer(question="Where?", text=text, status=status)


def score(text, expected, scorer, status="answered"):
    question = Question(id="q7", text="Where?", expected=expected)
    run = Run(arm="tools", position=0, repeat=0, question=question, answer=said(text, status))
    return score_runs([run], scorer, None)[0].value


def test_exact_match_and_f1():
    assert score("The Eiffel Tower [1].", "eiffel tower", "exact") == 1
    assert score("Near the Eiffel Tower", "eiffel tower", "exact") == 0
    assert score("Near the Eiffel Tower", "eiffel tower", "f1") == pytest.approx(0.8)
    assert score("北京大学", "北京", "f1") == pytest.approx(2 / 3)


def test_an_unfinished_run_is_wrong_whatever_it_says():
    assert score("Paris", "Paris", None, status="step_limit") == 0


@pytest.mark.parametrize("scorer", ["fuzzy", 3, lambda answer: True])
def test_a_bad_scorer_is_refused(scorer):
    with pytest.raises(SettingsError, match="scorer"):
        check_scorer(scorer)


@pytest.mark.parametrize("scorer", [lambda a, e: 1 / 0, lambda a, e: None, lambda a, e: 7])
def test_a_failing_function_names_the_question(scorer):
    with pytest.raises(SettingsError, match=r"question q7.*same `name`"):
        score("Paris", "Paris", scorer)


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        ("**Yes**", True),
        ("No, it differs.", False),
        ("<think>no</think> Correct.", True),
        ("The answer is incorrect.", False),
        ("No idea", None),
        ("yes or no", None),
    ],
)
def test_a_judge_is_read_leniently(reply, verdict):
    assert read_verdict(said(reply)) is verdict


ROWS = Path(__file__).with_name("scoring.jsonl").read_text(encoding="utf-8").splitlines()


@pytest.mark.parametrize("row", [*map(json.loads, ROWS)], ids=lambda row: row["reply"])
def test_letters_fractions_powers_units_denials_and_lists(row):
    assert is_right(row["reply"], row["expected"], row["question"]) is row["should_be_correct"]


@pytest.mark.parametrize(
    ("value", "expected", "right"),
    [
        (7.375, "7.38", True),
        (3.2e-7, "0.00000032", True),
        (False, "no", True),
        (0, 0, True),
        (["b", "a"], ("a", "b"), True),
        (["a"], ("a", "b"), False),
        (["a", "b", "c"], "a, b", False),
        ({"n": 3, "kind": "RCT"}, '{"n": 3}', True),
        ({"n": 4}, '{"n": 3}', False),
        ("+", "-", False),
        ("+", "+", True),
        (True, 1.0, True),
        (["Trinidad and Tobago"], "Trinidad and Tobago", True),
        ("significant only in men", "significant", False),
    ],
)
def test_a_typed_answer_is_scored_as_a_value(value, expected, right):
    assert is_right_value(value, expected) is right


def test_the_sign_of_a_bound_counts():
    assert is_right("It was p < 0.05.", "p < 0.05") and not is_right("p > 0.05", "p < 0.05")


@pytest.mark.parametrize(("text", "expected"), [("HER2-", "HER2+"), ("5‰", "5%")])
def test_exact_match_keeps_signs(text, expected):
    assert score(text, expected, "exact") == 0
    assert score(expected, expected, "exact") == 1


@pytest.mark.parametrize("expected", [0.1, 0.12, 2.0, 2.5])
def test_a_floats_margin_does_not_depend_on_its_zeros(expected):
    assert is_right(f"{expected + 0.004:.3f}", expected)
    assert not is_right(f"{expected + 0.006:.3f}", expected)


def test_a_users_scorer_can_give_a_tolerance():
    def near(answer, expected):
        return is_right(answer.text, expected, answer.question, tolerance=0.5)

    assert [score(text, 12, near) for text in ("12.4", "12.6", "not 12.4")] == [1, 0, 0]
    assert is_right("0.0052 g", "5 mg", tolerance=0.5)
    assert not is_right("0.33", 1 / 3, tolerance=0)
    with pytest.raises(SettingsError, match="tolerance"):
        is_right("12", 12, tolerance=-1)


@pytest.mark.parametrize(
    ("expected", "near", "far"),
    [(0.42, 0.4213, 0.426), (0.1, 0.104, 0.14), (0.123, 0.1232, 0.127), (0.001, 0.00102, 0.0014)],
)
def test_a_float_takes_a_more_precise_answer_that_rounds_to_it(expected, near, far):
    assert is_right(f"r = {near}", expected) and not is_right(f"r = {far}", expected)
