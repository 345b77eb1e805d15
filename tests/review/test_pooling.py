"""Pooling a table's rows."""

import json
import math
import os
from pathlib import Path

import pandas as pd
import pytest

import research_assistant
from research_assistant import ResearchAssistantError
from research_assistant.review import pool

REFERENCE = Path(
    os.environ.get("POOLING_DATA") or Path(__file__).parents[3] / "shared/data/pooling"
)
needs_reference = pytest.mark.skipif(not REFERENCE.is_dir(), reason="no reference results")
COUNTS = {"events": ("a", "c"), "n": ("n", "m")}
MEANS = {"mean": ("x", "y"), "sd": ("s", "t"), "n": ("n", "m")}


def make_counts(*rows, **more):
    return pd.DataFrame(rows, columns=["study", "a", "n", "c", "m"]).assign(**more)


def make_means(effects, variances):
    """Rows whose mean differences have these variances."""
    sd = [math.sqrt(5 * variance) for variance in variances]
    return pd.DataFrame({"x": list(effects), "y": 0, "s": sd, "t": sd, "n": 10, "m": 10})


KIM, LEE = ("Kim 2021", 10, 100, 20, 100), ("Lee 2019", 30, 120, 25, 110)


@needs_reference
def test_it_matches_metafor():
    data = pd.read_csv(REFERENCE / "metafor_small_sample.csv")
    models = {"FE": "fixed", "REML": "random"}
    cases = json.loads((REFERENCE / "metafor_reference.json").read_text())["cases"]
    plain = [c for c in cases if (c["model"], c["test"]) == ("intercept", "z")]
    cases = [case for case in plain if case["method"] in models]
    assert len(cases) == 8
    for case in cases:
        rows = data[data.case == case["design"]]
        p = pool(make_means(rows.y, rows.v), "MD", model=models[case["method"]], **MEANS)
        expected = [case["tau2"], *case["beta"], *case["ci_lb"], *case["ci_ub"], *case["pval"]]
        found = [p.tau2, p.estimate, p.ci_low, p.ci_high, p.p_value]
        assert found == pytest.approx(expected, abs=1e-4), case


@needs_reference
def test_it_matches_cochrane():
    frame = pd.read_csv(REFERENCE / "remdesivir.csv")
    events = ("intervention_events", "comparator_events")
    n = ("intervention_group_size", "comparator_group_size")
    assert "0.90 (95% CI 0.74 to 1.11)" in pool(frame, "RR", events=events, n=n).summary
    fixed = pool(frame, "RR", model="fixed", events=events, n=n)
    assert "0.93 (95% CI 0.81 to 1.06)" in fixed.summary and not fixed.notes
    assert list(fixed.to_frame().weight.round(1)) == list(frame.meta_analysis_weight)


@pytest.mark.parametrize(
    ("measure", "effect", "variance"),
    [("RR", 0.5, 0.13), ("OR", 4 / 9, 1 / 10 + 1 / 90 + 1 / 20 + 1 / 80), ("RD", -0.1, 0.0025)],
)
def test_one_study_is_its_own_estimate(measure, effect, variance):
    pooled = research_assistant.review.pool(make_counts(KIM), measure, **COUNTS)
    assert (pooled.estimate, pooled.to_frame().vi[0]) == pytest.approx((effect, variance))
    assert (pooled.tau2, pooled.i2) == (0, 0) and "only one study" in str(pooled)
    assert "from 1 row, with 200 participants" in pooled.summary


def test_hedges_g_has_the_exact_correction():
    frame = pd.DataFrame([{"x": 5, "y": 3, "s": 2, "t": 2, "n": 3, "m": 3}])
    g = math.sqrt(2 / math.pi)  # Γ(2) / (√2 Γ(3/2))
    row = pool(frame, "SMD", **MEANS).to_frame().iloc[0]
    assert (row.effect, row.vi) == pytest.approx((g, 2 / 3 + g**2 / 12))


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_with_equal_variances_reml_is_the_sample_variance_less_theirs(unit):
    frame = make_means([unit, 3 * unit, 8 * unit], [unit**2] * 3)
    p = pool(frame, "MD", **MEANS)
    found = (p.estimate / unit, p.tau2 / unit**2, p.q, p.i2, p.q_p_value)
    assert found == pytest.approx((4, 12, 26, 1200 / 13, math.exp(-13)))
    fixed = pool(frame, "MD", model="fixed", **MEANS)
    assert (fixed.tau2, fixed.i2) == pytest.approx((0, 1200 / 13))


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ((101, 100), "more events than participants"),
        ((-1, 100), "not negative"),
        ((2.5, 100), "whole number"),
        ((0, 0), "at least 1"),
        (("12%", 100), "not a number"),
        ((True, 100), "not a number"),
        ((1, math.inf), "not a number"),
    ],
)
def test_an_impossible_row_is_refused_by_name(row, said):
    with pytest.raises(ResearchAssistantError, match=rf"Wu 2020 \(row 1\).*{said}"):
        pool(make_counts(KIM, ("Wu 2020", *row, 5, 50)), "RR", **COUNTS)


@pytest.mark.parametrize(
    ("frame", "measure", "arguments", "said"),
    [
        (make_means([1, 2], [1, 0]), "MD", MEANS, "row 1: `s` is 0"),
        (make_counts(), "RR", COUNTS, "no rows"),
        (make_counts(("Wu", None, 5, 1, 5)), "RR", COUNTS, "Wu .* has no `a`"),
        (make_counts(KIM), "HR", COUNTS, "RR, OR"),
        (make_counts(KIM), "MD", COUNTS, "`events` cannot be used"),
        (make_counts(KIM), "RR", COUNTS | {"n": "nm"}, "not a pair"),
        (make_counts(KIM), "RR", COUNTS | {"n": ("n", "k")}, "no column `k`"),
        (make_counts(KIM), "RR", COUNTS | {"model": "mixed"}, "not a model"),
        (make_counts(KIM), "RR", COUNTS | {"where": {"study": "Wu"}}, "has 'Kim 2021'"),
    ],
)
def test_a_mistake_names_its_fix(frame, measure, arguments, said):
    with pytest.raises(ResearchAssistantError, match=said):
        pool(frame, measure, **arguments)


def test_zeros_and_missing_values_are_named_and_the_frame_is_unchanged():
    frame = make_counts(KIM, ("Wu", 0, 9, 2, 9), ("Ng", 0, 9, 0, 9), ("Li", 1, None, 2, 9))
    before = frame.copy()
    pooled = pool(frame, "RR", **COUNTS)
    assert list(pooled.to_frame().effect) == pytest.approx([0.5, 0.2, 1]) and frame.equals(before)
    missing, zeros, empty = pooled.notes
    assert "Li (row 3) has no `n`" in missing and "Ng" in empty and "Wu" not in empty
    assert "0.5 was added" in zeros and "Wu (row 1); Ng (row 2)" in zeros


def test_a_study_counted_twice_is_named_by_its_name_or_doi():
    dois = ["10.1/A", None, None, "https://doi.org/10.1/a"]
    frame = make_counts(KIM, LEE, ("Lee, 2019", 1, 9, 2, 9), ("Wu", 3, 9, 2, 9), doi=dois)
    retracted, twice = pool(frame.assign(retracted=[None, False, None, True]), "OR", **COUNTS).notes
    assert "Kim 2021 (row 0) and Wu (row 3); Lee 2019 (row 1) and Lee, 2019 (row 2)" in twice
    assert retracted == "Retracted, and still pooled: Wu (row 3)."


def test_an_extractions_own_columns_are_used_where_a_field_has_their_name():
    frame = make_counts(KIM, LEE, paper_study=["Wu 2020", "Ng 2018"]).assign(study="cohort")
    pooled = pool(frame, "RR", **COUNTS)
    assert list(pooled.to_frame().study) == ["Wu 2020", "Ng 2018"] and not pooled.notes


def test_where_chooses_rows_and_names_the_studies_that_it_drops():
    rows = [KIM, ("Kim 2021", 900, 9, 2, 9), LEE, ("Wu", 3, 9, 2, 9)]
    frame = make_counts(*rows, outcome=["Death ", "pain", "mortality", "died"])
    pooled = pool(frame, "RR", where={"outcome": ["death", "mortality"]}, **COUNTS)
    assert list(pooled.to_frame().study) == ["Kim 2021", "Lee 2019"]
    assert pooled.notes == ("Left out, as none of their rows matches `where`: Wu.",)
