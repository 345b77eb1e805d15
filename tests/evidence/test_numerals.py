from decimal import Decimal

import pytest

from research_assistant.evidence.numerals import find_numerals


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("1,234,567.5 and .5", "1234567.5 0.5"),
        ("1,2,3 in 2019,2020.", "1 2 3 2019 2020"),
        ("-3, −4.5 and -$6", "-3 -4.5 -6"),
        ("GPT-4, 3-5, 3%-5%", "4 3 5 3 5"),
        ("1.5e-3 or 2×10^4", "0.0015 20000"),
        ("共１２．５个，有3篇", "12.5 3"),
        ("1.2 million, 3.5万, 1亿2000万, 5千克", "1200000 35000 120000000 5"),
        ("six, twenty-one, sixteen, two hundred and five", "6 21 16 205"),
        ("three thousand two hundred; a million", "3200 1000000"),
        ("no one, someone, often", ""),
        ("一共三篇，十二，两万五千，一百零五，二〇二二年，三点五", "3 12 25000 105 2022 3.5"),
        ("十分满意，唯一，张三。", ""),
    ],
)
def test_values(text, values):
    assert [f.value for f in find_numerals(text, words=True)] == list(map(Decimal, values.split()))


def test_words_are_read_only_when_asked_for():
    assert find_numerals("six 三篇") == []


def test_span_precision_and_percent():
    text = "Up −12.50%, 百分之30, 7 percent of 1.2 million"
    assert [(text[f.start : f.end], f.precision, f.percent) for f in find_numerals(text)] == [
        ("−12.50%", Decimal("0.01"), True),
        ("百分之30", 1, True),
        ("7 percent", 1, True),
        ("1.2 million", 100000, False),
    ]


def test_digits_in_names_are_marked():
    found = find_numerals("GPT-4 in Q3 weighs 5kg, USD7")
    assert [figure.in_name for figure in found] == [True, True, False, False]
