"""The order of screening: the likeliest records first, by the criteria and the marks so far."""

from collections.abc import Mapping, Sequence

import numpy as np

from research_assistant.errors import import_extra
from research_assistant.library.terms import prepare_for_index


class Ranker:
    """Orders records. Each text is a title, a line break and an abstract.

    `criteria` are those for inclusion. Making one reads every text, so keep it between marks.
    """

    def __init__(self, texts: Sequence[str], criteria: Sequence[str]) -> None:
        self._words = import_extra("sklearn.feature_extraction.text", "review").TfidfVectorizer(
            token_pattern=r"\w+", ngram_range=(1, 2), sublinear_tf=True
        )
        self._rows = self._words.fit_transform(
            map(prepare_for_index, [*texts, " ".join(["include", *criteria])])
        )

    def rank(self, labels: Mapping[int, bool]) -> list[int]:
        """The places of the unread records, likeliest first. `labels` is by place."""
        scores = (self._rows @ self._fit(labels))[:-1]
        return [
            place for place in np.argsort(-scores, kind="stable").tolist() if place not in labels
        ]

    def explain(self, place: int, labels: Mapping[int, bool], n: int = 5) -> list[str]:
        """Up to `n` words of a record that raised it, the strongest first."""
        gains = self._rows[place].toarray()[0] * self._fit(labels)
        names = self._words.get_feature_names_out()
        return [names[at] for at in np.argsort(-gains)[:n] if gains[at] > 0]

    def _fit(self, labels: Mapping[int, bool]) -> np.ndarray:
        included = [-1, *(place for place, label in labels.items() if label)]
        return np.asarray(self._rows[included].mean(0) - self._rows.mean(0))[0]
