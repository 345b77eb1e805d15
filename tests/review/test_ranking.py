import random

import pytest

from research_assistant.review.ranking import Ranker

ENGLISH = [
    "Soil carbon in the tropics\nWe sampled soil carbon under forest.",
    "",
    "Erratum\n",
    "Wolf packs and elk\nWolf predation on elk in winter.",
    "A randomized trial of aspirin in the adult\n",
    "Soil carbon after fire\nWe sampled soil under burnt forest.",
    "Elk avoid the wolf\n",
    "Trials of the century\nA history of the courts.",
]
CHINESE = [
    "土壤碳储量的变化\n我们测定了森林土壤的碳储量。",
    "狼群捕食马鹿的行为\n冬季狼群的捕食。",
    "阿司匹林治疗成人高血压的随机对照试验\n",
    "火灾后的森林土壤\n",
    "马鹿躲避狼群\n",
]


@pytest.mark.parametrize(
    ("texts", "criteria", "first"),
    [(ENGLISH, ["Randomised trials", "Adults"], [4, 7]), (CHINESE, ["随机对照试验", "成人"], [2])],
)
def test_the_criteria_decide_the_start(texts, criteria, first):
    assert Ranker(texts, criteria).rank({})[: len(first)] == first


@pytest.mark.parametrize("criteria", [[], ["Anything good"]])
@pytest.mark.parametrize(("texts", "marked", "alike"), [(ENGLISH, 3, 6), (CHINESE, 1, 4)])
def test_one_mark_raises_or_lowers_its_like(texts, marked, alike, criteria):
    ranker = Ranker(texts, criteria)
    assert ranker.rank({marked: True})[0] == alike
    assert ranker.rank({marked: False})[-1] == alike


def test_excludes_alone_leave_the_criteria_in_charge():
    assert Ranker(ENGLISH, ["Randomised trial"]).rank({0: False, 7: False})[0] == 4


def test_marks_outweigh_misleading_criteria():
    rng, filler = random.Random(0), [f"w{n}" for n in range(300)]
    topics = ["wolf elk predation" if at % 20 == 7 else "soil carbon" for at in range(600)]
    texts = [f"{topic}\n{' '.join(rng.choices(filler, k=40))}" for topic in topics]
    ranker, labels = Ranker(texts, ["Soil"]), {7: True}
    for _ in range(40):
        place = ranker.rank(labels)[0]
        labels[place] = place % 20 == 7
    assert sum(labels.values()) == 30


def test_the_same_marks_give_the_same_order_whatever_came_before():
    used, labels = Ranker(ENGLISH, ["Elk"]), {0: True, 3: True}
    used.rank(labels)
    labels[0] = False
    assert used.rank(labels) == Ranker(ENGLISH, ["Elk"]).rank({3: True, 0: False})


@pytest.mark.parametrize("texts", [[], [""], ["", "?\n"], ["one"], ["same", "same", "same"]])
@pytest.mark.parametrize("criteria", [[], ["same"]])
def test_records_that_nothing_tells_apart_keep_their_order(texts, criteria):
    ranker, places = Ranker(texts, criteria), list(range(len(texts)))
    assert ranker.rank({}) == places
    assert ranker.rank(dict.fromkeys(places, True)) == []
    assert all(ranker.explain(place, {}) in ([], ["same"]) for place in places)


def test_the_words_that_raised_a_record_are_its_own():
    ranker = Ranker(ENGLISH, ["Randomised trials in adults"])
    assert set(ranker.explain(4, {})) == {"randomized", "trial", "adult"}
    assert set(ranker.explain(6, {3: True}, n=2)) == {"elk", "wolf"}
    assert ranker.explain(5, {0: False, 3: True}) == ranker.explain(1, {}) == []
    assert set(Ranker(CHINESE, []).explain(4, {1: True})) == {"马鹿", "狼群"}
