"""The order of screening: the likeliest records first, by the criteria and the marks so far."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from research_assistant.errors import import_extra
from research_assistant.library.terms import find_content_words, prepare_for_index, segment_chinese

_WORD = re.compile(r"[^\W_]+")
_STEM_LETTERS = 6
_TITLE_WEIGHT = 0.5
_HALF_TRUST = 2
"""A term in this many other records has half its weight. A rarer one mostly fits noise."""
_PENALTY = 5.0
_INCLUDE_RATIO = 3.0
"""The includes together weigh this many times the rest, as missing one costs most."""
_UNREAD_WEIGHT = 50.0
"""The unread records are presumed irrelevant, and together weigh as much as this many excludes."""


class Ranker:
    """Orders records, by a ridge regression on the TF-IDF of their words and pairs of words.

    Each text is a title, a line break and an abstract. `criteria` are those for inclusion, and
    count as one included record. Making a ranker reads every text, so keep it between marks.
    """

    def __init__(self, texts: Sequence[str], criteria: Sequence[str]) -> None:
        self._texts = texts
        titles, _, abstracts = zip(
            *(text.partition("\n") for text in [*texts, " ".join(criteria)]), strict=True
        )
        counts, self._terms, self._stems = _count_terms([*titles, *abstracts])
        self._rows, kept = _weigh_terms(counts[: len(titles)], counts[len(titles) :])
        self._terms = self._terms[kept]
        self._fitted: tuple[dict[int, bool], np.ndarray] | None = None

    def rank(self, labels: Mapping[int, bool]) -> list[int]:
        """The places of the unread records, likeliest first. `labels` is by place."""
        scores = (self._rows @ self._fit(labels))[:-1]
        order = np.argsort(-scores, kind="stable").tolist()
        return [place for place in order if place not in labels]

    def explain(self, place: int, labels: Mapping[int, bool], n: int = 5) -> list[str]:
        """Up to `n` words of a record that raised it, in lower case, the strongest first."""
        row, gains = self._rows[[place]], np.zeros(len(self._stems))
        halves = row.data * self._fit(labels)[row.indices] / 2
        first, last = np.divmod(self._terms[row.indices % len(self._terms)], len(self._stems))
        np.add.at(gains, last, halves)
        np.add.at(gains, np.where(first, first - 1, last), halves)
        words: dict[tuple[int, ...], str] = {}
        for word in find_content_words(segment_chinese(self._texts[place])):
            stems = [self._stems.get(_stem(part)) for part in _split_words(word)]
            words.setdefault(tuple(stem for stem in stems if stem is not None), word)
        raised = {word: gains[list(stems)].sum() for stems, word in words.items()}
        return sorted((word for word in raised if raised[word] > 0), key=lambda w: -raised[w])[:n]

    def _fit(self, labels: Mapping[int, bool]) -> np.ndarray:
        """Each column's coefficient. It starts afresh, so the same marks give the same order."""
        if (fitted := self._fitted) and fitted[0] == labels:
            return fitted[1]
        rows, columns = self._rows, self._rows.T
        size = rows.shape[0]
        marked, included = [*labels, -1], [*(place for place in labels if labels[place]), -1]
        # Against the unread, odd records rise, and would pass those that meet the criteria.
        targets = np.full(size, -1.0 if len(included) > 1 else 0.0)
        targets[marked] = -1
        targets[included] = 1
        weights = np.full(size, _UNREAD_WEIGHT / max(size - len(marked), _UNREAD_WEIGHT))
        weights[marked] = 1
        total = weights.sum()
        weights[included] = _INCLUDE_RATIO * max(total / len(included) - 1, 1)
        weights *= total / weights.sum()
        linalg = import_extra("scipy.sparse.linalg", "review")
        normal = linalg.LinearOperator(
            (rows.shape[1],) * 2,
            lambda v: columns @ (weights * (rows @ v)) + _PENALTY * v,
            dtype=float,
        )
        coefficients: np.ndarray = linalg.cg(normal, columns @ (weights * targets), rtol=1e-3)[0]
        self._fitted = dict(labels), coefficients
        return coefficients


def _split_words(text: str) -> list[str]:
    """The text's words. Each Chinese character is one, so their pairs need no dictionary."""
    return _WORD.findall(prepare_for_index(text).lower())


def _stem(word: str) -> str:
    """The word's first letters: faster than a stemmer, and they ranked no worse."""
    return word.removesuffix("s")[:_STEM_LETTERS]


def _count_terms(texts: Sequence[str]) -> tuple[Any, np.ndarray, dict[str, int]]:
    """A sparse row of counts for each text, each column's term, and each stem's number.

    A term is a stem's number, or for a pair `(first + 1) * len(stems) + last`. Pairing numbers
    takes a fraction of the time and memory of pairing strings.
    """
    words: dict[str, int] = defaultdict(count().__next__)
    stems: dict[str, int] = defaultdict(count().__next__)
    split = [np.fromiter(map(words.__getitem__, _split_words(text)), np.int32) for text in texts]
    singles = np.array([stems[_stem(word)] for word in words], np.int64)[np.concatenate(split)]
    owners: np.ndarray = np.repeat(
        np.arange(len(split), dtype=np.int32), [len(each) for each in split]
    )
    together = owners[1:] == owners[:-1]
    columns, terms = pd.factorize(
        np.append(singles, ((singles[:-1] + 1) * len(stems) + singles[1:])[together])
    )
    rows: np.ndarray = np.append(owners, owners[1:][together])
    counts = import_extra("scipy.sparse", "review").csr_array(
        (np.ones(len(columns), np.float32), (rows, columns.astype(np.int32))),
        shape=(len(texts), len(terms)),
    )
    return counts, terms, dict(stems)


def _weigh_terms(titles: Any, abstracts: Any) -> tuple[Any, np.ndarray]:
    """The TF-IDF of each whole text beside that of its title, and which terms they keep.

    The last row is the criteria, whose terms count in full however rare.
    """
    whole = 2 * titles + abstracts
    others = np.bincount(whole.indices, minlength=whole.shape[1]) - 1
    trust = others / (others + _HALF_TRUST)
    trust[whole[[-1]].indices] = 1
    kept = others > 0
    weights = (trust * (1 + np.log((1 + whole.shape[0]) / (2 + others))))[kept]
    blocks = [whole[:, kept], titles[:, kept]]
    for block, length in zip(blocks, (1, _TITLE_WEIGHT), strict=True):
        block.data = (1 + np.log(block.data)) * weights[block.indices]
        norms = np.sqrt(block.power(2).sum(axis=1))
        block.data *= length / np.repeat(norms, np.diff(block.indptr))
    return import_extra("scipy.sparse", "review").hstack(blocks, format="csr"), kept
