"""Naming a row's study as a review does: "Kim 2021", or "Kim 2021a" where there are two."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import count, product
from string import ascii_lowercase

from research_assistant.documents.identity import fold_text
from research_assistant.library.identity import Identity, get_first_surname
from research_assistant.results import Source


def name_studies(papers: Mapping[str, Source]) -> dict[str, str]:
    """Each file's study. Files with one DOI are one study; with no author, it is the file's name."""
    alike: defaultdict[str, dict[str, list[str]]] = defaultdict(dict)
    for file, paper in papers.items():
        name = f"{_get_surname(paper)} {paper.year or 'n.d.'}" if paper.authors else file
        alike[name].setdefault(paper.doi.lower() or file, []).append(file)
    names = {}
    for name, studies in alike.items():
        letters = ("".join(each) for n in count(1) for each in product(ascii_lowercase, repeat=n))
        # By title, as in APA style, so that renaming a file does not swap the letters.
        ordered = sorted(studies.values(), key=lambda f: (papers[f[0]].title, papers[f[0]].doi))
        for files, letter in zip(ordered, letters, strict=False):
            names |= dict.fromkeys(files, name + letter * (len(studies) > 1))
    return names


def _get_surname(paper: Source) -> str:
    before, comma, _ = paper.authors[0].partition(",")
    words, last = before.split(), get_first_surname(Identity.of(paper))
    if comma:
        return before.strip()
    end = max((at for at, word in enumerate(words) if fold_text(word) == last), default=len(words))
    start = next((at for at, word in enumerate(words[:end]) if word.islower()), end)  # "van Dijk"
    return " ".join(words[start : end + 1]) or before
