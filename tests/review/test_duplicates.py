"""Which records are one publication, and what their merged record holds."""

import random
from dataclasses import fields, replace
from itertools import permutations

import pytest

from research_assistant.library.bibliography import Record
from research_assistant.library.identity import Identity
from research_assistant.review.duplicates import find_duplicates, grouping, merge

TITLE = "Winter feeding and the survival of grey wolves"
CHINESE = "针刺治疗脑卒中后吞咽障碍的临床研究"
ABSTRACT = (
    "We followed 120 wolves in 14 packs through five winters. Packs that fed at carcass dumps "
    "lost fewer pups than the others did, and kept smaller territories in every year of the study."
)
PAPER = {
    "title": TITLE,
    "authors": ("Müller, Anna K.", "Li, Wei"),
    "year": 2020,
    "venue": "Journal of Animal Ecology",
    "volume": "89",
    "issue": "4",
    "pages": "123-129",
}
UNPLACED = {"volume": "", "issue": "", "pages": ""}
BARE = UNPLACED | {"authors": (), "year": None, "venue": ""}
SUPPLEMENT = {"issue": "Suppl 1", "pages": "S12", "doi": "10.1000/suppl.1"}
DOI = {"doi": "10.1000/abc"}


def make(**changes):
    values = PAPER | changes
    identity = {f.name: values.pop(f.name) for f in fields(Identity) if f.name in values}
    return Record(Identity(**identity), **values)


def group(records, decisions=None):
    kept_for = find_duplicates(records, decisions).kept_for
    kept = [kept_for.get(place, place) for place in range(len(records))]
    return sorted([n for n, own in enumerate(kept) if own == each] for each in set(kept))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({}, {"title": f"{TITLE.upper()}.", "pages": "123-9", "venue": "J Anim Ecol"}),
        ({}, {"title": f"[{TITLE}]. [Review] [16 refs] [German]"}),
        ({}, {"title": f"{TITLE}.[Erratum appears in J Anim Ecol. 2021;90(1):7]"}),
        ({}, {"title": f"{TITLE}: a 5-year cohort study"}),
        ({}, {"title": TITLE.replace("survival", "survivial"), "year": 2019}),
        ({}, {"title": "[Feeding wolves in the cold season]"}),
        ({}, UNPLACED | {"authors": ("Mueller AK",), "venue": "J. Anim. Ecol."}),
        ({}, UNPLACED | {"authors": ("A. Muller", "et al."), "venue": ""}),
        ({"authors": ("de la Cruz, M.",)}, UNPLACED | {"authors": ("Maria De La Cruz",)}),
        ({"venue": "New England Journal of Medicine"}, UNPLACED | {"venue": "NEJM"}),
        (
            {"title": "Anaemia & TNF-β in type II tumours"},
            UNPLACED | {"title": "Anemia and TNF beta in type 2 tumors"},
        ),
        (DOI, UNPLACED | {"doi": "https://doi.org/10.1000/ABC", "year": 2019}),
        (DOI, DOI | {"title": CHINESE, "authors": ("王伟",), "venue": "中国针灸"}),
        (DOI, DOI | BARE | {"title": ""}),
        ({"abstract": ABSTRACT}, BARE | {"abstract": f"AIMS: {ABSTRACT} © 2020 The Society."}),
        (BARE | {"abstract": ABSTRACT}, BARE | {"abstract": f"{ABSTRACT[:150]}..."}),
        (
            {"title": CHINESE, "authors": ("王伟",)},
            UNPLACED | {"title": f"{CHINESE}。", "authors": ("王, 伟",)},
        ),
        ({"title": "Editorial"}, {"title": "Editorial."}),
        ({"title": f"Erratum: {TITLE}"}, {"title": f"{TITLE} (vol 88, pg 5, 2019)"}),
        (SUPPLEMENT, SUPPLEMENT | {"venue": "J Anim Ecol"}),
    ],
)
def test_one_publication_is_merged_however_it_is_written(one, other):
    assert group([make(**one), make(**other)]) == [[0, 1]]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({}, {"issue": "Suppl 1", "pages": "S123"}),
        ({}, UNPLACED | {"kind": "Conference Abstract"}),
        ({}, UNPLACED | {"kind": "CONF", "venue": ""}),
        ({}, UNPLACED | {"venue": "bioRxiv"}),
        (DOI, DOI | UNPLACED | {"venue": "arXiv"}),
        ({}, UNPLACED | {"kind": "Published Erratum"}),
        ({}, UNPLACED | {"year": 2022}),
        (DOI, {"doi": "10.1000/abd"}),
        (DOI, DOI | {"title": f"{TITLE}: authors' reply"}),
        (DOI | {"title": f"{TITLE}. Part I"}, DOI | {"title": f"{TITLE}. Part II"}),
        (UNPLACED | {"title": f"{CHINESE}(一)"}, UNPLACED | {"title": f"{CHINESE}(二)"}),
        *(
            ({"abstract": ABSTRACT}, UNPLACED | {"title": title, "abstract": ABSTRACT})
            for title in (
                f"Correction to: {TITLE}",
                f"Retraction: {TITLE}",
                f"Re: {TITLE}",
                f"{TITLE}: study protocol",
                f"{TITLE}: long-term follow-up",
                f"{TITLE} [Part 2]",
                f"{TITLE} [Study protocol]",
                f"{TITLE} [Preprint]",
                f"{TITLE} [Conference abstract]",
                TITLE.replace("grey", "red"),
            )
        ),
        (SUPPLEMENT, SUPPLEMENT | {"title": TITLE.replace("Winter", "Summer")}),
        (
            SUPPLEMENT | {"title": f"Microvascular {TITLE}"},
            SUPPLEMENT | {"title": f"Macrovascular {TITLE}"},
        ),
        ({"pages": "1-12"}, {"pages": "1-12", "title": TITLE.replace("grey", "red")}),
        (UNPLACED | {"title": "Editorial"}, UNPLACED | {"title": "Editorial"}),
        (UNPLACED | {"title": "编者按"}, UNPLACED | {"title": "编者按"}),
        (BARE | {"title": "Letter to the editor"}, BARE | {"title": "Letter to the editor"}),
        ({"title": "Editorial", "pages": "1"}, {"title": "Editorial", "pages": "1", "issue": "5"}),
        (
            {"title": "Reply", "pages": "9"},
            {"title": "Reply", "pages": "9", "authors": ("Müller, B.",)},
        ),
        (BARE | {"abstract": ABSTRACT}, BARE | {"abstract": ABSTRACT.replace("120", "45")}),
    ],
)
def test_two_publications_are_kept_apart_however_alike(one, other):
    assert group([make(**one), make(**other)]) == [[0], [1]]


def test_a_doubtful_pair_is_offered_once_with_its_reason():
    found = find_duplicates([make(), make(venue="J Anim Ecol"), make(pages="223-229")])
    [(one, other, reason)] = found.doubtful
    assert 2 in (one, other)
    assert not {one, other} & found.kept_for.keys()
    assert reason == "They are alike, but differ in: pages."


def test_a_record_that_matches_two_conflicting_ones_joins_neither():
    records = [make(**DOI), make(**UNPLACED), make(doi="10.1000/other", pages="700-709")]
    for order in permutations(records):
        found = find_duplicates(order)
        assert not found.kept_for
        assert sum("also matches" in reason for *_, reason in found.doubtful) == 2


def test_stronger_evidence_settles_which_one_a_record_joins():
    records = [make(**DOI), make(**DOI, **UNPLACED), make(pages="700-709")]
    assert group(records) == [[0, 1], [2]]


def test_a_persons_word_outranks_the_rules():
    paper, short, talk = make(), make(venue="J Anim Ecol"), make(**SUPPLEMENT)
    assert group([paper, short, talk], {(2, 0): True}) == [[0, 1, 2]]
    found = find_duplicates([paper, paper], {(0, 1): False})
    assert (found.kept_for, found.doubtful) == ({}, [])
    assert group([paper, short, paper], {(0, 1): False}) == [[0, 2], [1]]


def test_marks_that_contradict_each_other_are_offered_again():
    records = [make(title=title) for title in ("Wolves", "Bears", "Lynx")]
    found = find_duplicates(records, {(0, 1): True, (1, 2): True, (0, 2): False})
    assert len(found.kept_for) == 1
    assert "another mark" in found.doubtful[0][2]


def test_the_order_of_the_records_changes_nothing():
    chance = random.Random(0)
    changes = [UNPLACED, BARE, SUPPLEMENT, DOI, {"abstract": ABSTRACT}, {"year": 2019}, {}]
    records = [
        make(**chance.choice(changes) | chance.choice(changes), id=str(n)) for n in range(40)
    ]

    def describe():
        found = find_duplicates(records)
        kept = {records[a].id: records[b].id for a, b in found.kept_for.items()}
        return kept, [(records[a].id, records[b].id, why) for a, b, why in found.doubtful]

    first = describe()
    chance.shuffle(records)
    assert describe() == first
    assert all(first)


def test_the_work_is_linear_when_every_record_shares_its_title_and_author(monkeypatch):
    pairs, could_match = [], grouping.could_match
    monkeypatch.setattr(grouping, "could_match", lambda *p: pairs.append(p) or could_match(*p))
    replies = [make(title="Reply", pages=str(page)) for page in range(1, 501)]
    records = replies + [replace(each, issue="") for each in replies]
    assert find_duplicates(records).kept_for == {500 + n: n for n in range(500)}
    assert len(pairs) < 10 * len(records)


def test_the_fullest_record_is_kept_with_its_gaps_filled():
    thin = make(**DOI, **UNPLACED, id="thin", files=("a.pdf",))
    full = make(abstract=ABSTRACT, authors=("Müller A", "et al."), id="full")
    assert find_duplicates([thin, full]).kept_for == {0: 1}
    expected = make(**DOI, abstract=ABSTRACT, id="full", files=("a.pdf",))
    assert merge([thin, full]) == merge([full, thin]) == expected


def test_merging_keeps_the_word_that_a_paper_is_retracted():
    records = [make(abstract=ABSTRACT), make(title=f"RETRACTED: {TITLE}")]
    assert group(records) == [[0, 1]]
    assert merge(records).identity.title.startswith("RETRACTED")
