"""`pool`: from a table's rows to one estimate."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import NormalDist
from typing import Any

import pandas as pd

from research_assistant.errors import SettingsError
from research_assistant.review.pooling import rows
from research_assistant.review.pooling.fitting import fit
from research_assistant.review.pooling.measures import MEASURES, Measure
from research_assistant.review.pooling.notes import describe_gaps, note_choice, note_effects
from research_assistant.review.pooling.pooled import Effect, Pooled
from research_assistant.studies.extraction.poolings import save_pooling
from research_assistant.studies.extraction.table import Extraction

_Z = NormalDist().inv_cdf(0.975)


def pool(
    frame: pd.DataFrame | Extraction,
    measure: str,
    *,
    model: str = "random",
    where: Mapping[str, Any] | None = None,
    study: str | None = None,
    **columns: Sequence[str],
) -> Pooled:
    """Pool a table's rows into one estimate, by `random` effects (REML) or a `fixed` effect.

    `RR`, `OR` and `RD` take `events=` and `n=`; `MD` and `SMD` (Hedges' g) take `mean=`, `sd=` and
    `n=`. Each is a pair of columns, the treated group's first. `where` maps a column to the value,
    or list of values, of the rows to pool. `study` is the column of names, if not `study`.
    """
    table = rows.read_table(frame, study)
    pooled = pool_rows(table, measure, model=model, where=where, study=study, **columns)
    if not isinstance(frame, Extraction):
        return pooled
    chosen = _choose(table, pooled.arguments["where"])
    compared = pooled.arguments[MEASURES[pooled.measure].needs[0]]
    cells = [f"{entry.file} {entry.row} {name}" for entry in chosen for name in compared]
    save_pooling(frame, pooled.arguments, cells)
    return replace(pooled, extraction=frame)


def pool_rows(
    table: rows.Table,
    measure: str,
    *,
    model: str = "random",
    where: Mapping[str, Any] | None = None,
    study: str | None = None,
    **columns: Sequence[str],
) -> Pooled:
    """Pool as `pool` does, and store nothing."""
    if (measure := str(measure).upper()) not in MEASURES:
        raise SettingsError(f"`{measure}` is not a measure. Use one of {', '.join(MEASURES)}.")
    if model not in ("random", "fixed"):
        raise SettingsError(f'`{model}` is not a model. Use `model="random"` or `model="fixed"`.')
    if not isinstance(where := {} if where is None else where, Mapping):
        raise SettingsError('`where` maps columns to values, as in `where={"outcome": "death"}`.')
    kind, pairs = MEASURES[measure], _read_pairs(measure, columns)
    used = tuple(dict.fromkeys(name for pair in pairs.values() for name in pair))
    for name in (*used, *where, *[study] * (study is not None)):
        if name not in table.columns:
            found = ", ".join(f"`{each}`" for each in table.columns)
            raise SettingsError(f"The table has no column `{name}`. Use one of {found}.")
    chosen = _choose(table, where)
    _refuse_impossible(chosen, pairs, least_n=2 if measure == "SMD" else 1)
    gaps = [describe_gaps(entry, used) for entry in chosen]
    if not (whole := [entry for entry, gap in zip(chosen, gaps, strict=True) if not gap]):
        raise SettingsError(f"No row has all its figures: {'; '.join(gaps)}. Fill them in.")

    figures = [rows.read_figures(entry, pairs) for entry in whole]
    ys, vs = zip(*map(kind.compute, figures), strict=True)
    fitted = fit(ys, vs, random=model == "random")
    effects = tuple(
        Effect(
            entry=entry,
            figures=own,
            columns=tuple(dict.fromkeys([*used, *where])),
            pages=rows.list_pages(entry, used),
            effect=kind.to_natural(y),
            ci_low=_find_limit(kind, y, v, -1),
            ci_high=_find_limit(kind, y, v, 1),
            weight=weight,
            yi=y,
            vi=v,
        )
        for entry, own, y, v, weight in zip(whole, figures, ys, vs, fitted.weights, strict=True)
    )
    notes = [*note_effects(effects, gaps), *note_choice(table.entries, chosen, where), *table.notes]
    arguments = {"measure": measure, "model": model, "where": dict(where), "study": study, **pairs}
    return Pooled(
        extraction=None,
        arguments=arguments,
        measure=measure,
        model=model,
        estimate=kind.to_natural(fitted.effect),
        ci_low=_find_limit(kind, fitted.effect, fitted.variance, -1),
        ci_high=_find_limit(kind, fitted.effect, fitted.variance, 1),
        p_value=math.erfc(abs(fitted.effect) / math.sqrt(2 * fitted.variance)),
        tau2=fitted.tau2,
        i2=fitted.i2,
        q=fitted.q,
        q_p_value=fitted.q_p_value,
        notes=tuple(notes),
        effects=effects,
        selection=_describe_where(where),
        folder=table.folder,
    )


def _find_limit(measure: Measure, effect: float, variance: float, side: int) -> float:
    return measure.to_natural(effect + side * _Z * math.sqrt(variance))


def _read_pairs(measure: str, columns: Mapping[str, Sequence[str]]) -> rows.Columns:
    needs = MEASURES[measure].needs
    example = ", ".join(f'{kind}=("{kind}", "control_{kind}")' for kind in needs)
    fix = f"{measure} takes pairs of columns, the treated group's first: `{example}`."
    for kind in (*columns, *needs):
        pair = columns.get(kind)
        if kind not in needs:
            raise SettingsError(f"`{kind}` cannot be used here. {fix}")
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise SettingsError(f"`{kind}` is {'missing' if pair is None else 'not a pair'}. {fix}")
        if kind == needs[0] and pair[0] == pair[1]:
            raise SettingsError(f"`{kind}` names `{pair[0]}` for both groups. {fix}")
    return {kind: (columns[kind][0], columns[kind][1]) for kind in needs}


def _choose(table: rows.Table, where: Mapping[str, Any]) -> list[rows.Entry]:
    if not table.entries:
        raise SettingsError("The table has no rows, so there is nothing to pool. Add a study.")
    if chosen := [entry for entry in table.entries if rows.is_chosen(entry, where)]:
        return chosen
    seen = {name: dict.fromkeys(repr(e.values[name]) for e in table.entries) for name in where}
    found = "; ".join(f"`{name}` has {', '.join(values)}" for name, values in seen.items())
    raise SettingsError(f"There is no row {_describe_where(where)}: {found}. Change `where`.")


def _describe_where(where: Mapping[str, Any]) -> str:
    parts = (
        f"{name} is {' or '.join(map(str, value)) if isinstance(value, list | tuple) else value}"
        for name, value in where.items()
    )
    return f"where {' and '.join(parts)}" if where else ""


def _refuse_impossible(entries: Sequence[rows.Entry], pairs: rows.Columns, least_n: int) -> None:
    faults = [
        f"- {entry.name}: {fault}."
        for entry in entries
        for fault in rows.list_faults(entry, pairs, least_n)
    ]
    if faults:
        fix = "Correct them (in an extraction, with `correct`), or choose other rows with `where`."
        raise SettingsError("\n".join(["Cannot pool impossible values:", *faults, fix]))
