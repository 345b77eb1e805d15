"""Naming a row's study as a review does: "Kim 2021", or "Kim 2021a" where there are two."""

import re
from collections import defaultdict
from collections.abc import Mapping
from itertools import count, product
from pathlib import PurePosixPath
from string import ascii_lowercase

from research_assistant.documents.identity import fold_text
from research_assistant.library.identity import Identity, get_first_surname
from research_assistant.results import Source

_SUPPLEMENT = r"supp(?:l(?:ement(?:s|al|ary)?)?)?|appendix|supporting[ _-]information|补充材料|附录"
_SUFFIX = re.compile(rf"[ _.(-]+(?:{_SUPPLEMENT}|si)(?![a-z]).*", re.IGNORECASE)
_SHORTEST_TITLE = 12


def name_studies(papers: Mapping[str, Source]) -> dict[str, tuple[str, str]]:
    """Each file's study and its DOI. With no author, a study has its file's name."""
    mains = _find_main_papers(papers)
    alike = defaultdict(list)
    for file in dict.fromkeys(mains.values()):
        paper = papers[file]
        alike[f"{_get_surname(paper)} {paper.year or 'n.d.'}" if paper.authors else file].append(
            file
        )
    names = {}
    for name, files in alike.items():
        letters = ("".join(each) for n in count(1) for each in product(ascii_lowercase, repeat=n))
        # By title, as in APA style, so that renaming a file does not swap the letters.
        files.sort(key=lambda file: (papers[file].title, papers[file].doi))
        for file, letter in zip(files, letters, strict=False):
            names[file] = name + letter * (len(files) > 1)
    return {
        file: (names[main], papers[main].doi or papers[file].doi) for file, main in mains.items()
    }


def _find_main_papers(papers: Mapping[str, Source]) -> dict[str, str]:
    """For each file, the one that stands for its study: itself, unless it is a supplement.

    A supplement has its paper's DOI, or says that it is one and has the paper's name or title.
    """
    stems = {file: str(PurePosixPath(file).with_suffix("")) for file in papers}
    extras = {
        file
        for file, paper in papers.items()
        if _SUFFIX.search(PurePosixPath(stems[file]).name)
        or re.match(rf"(?i)\W*(?:online |web )?(?:{_SUPPLEMENT})\b", paper.title)
    }
    by_stem = {stem: file for file, stem in stems.items() if file not in extras}
    titles = {fold_text(papers[file].title): file for file in papers if file not in extras}
    by_doi: dict[str, str] = {}
    mains: dict[str, str] = {}
    for file in sorted(papers, key=lambda file: (file in extras, not papers[file].authors)):
        paper, main = papers[file], None
        if file in extras:
            title = fold_text(paper.title)
            named = [f for t, f in titles.items() if len(t) >= _SHORTEST_TITLE and t in title]
            starts = (
                stems[file][: found.start()]
                for found in re.finditer(r"[ _.(-]", stems[file])
                if _SUFFIX.match(stems[file], found.start())
            )
            main = next(
                filter(None, map(by_stem.get, starts)), named[0] if len(named) == 1 else None
            )
        if main and paper.doi and not paper.doi.lower().startswith(papers[main].doi.lower()):
            main = None  # A trial of a supplement is no supplement.
        mains[file] = mains[main] if main else by_doi.setdefault(paper.doi.lower() or file, file)
    return mains


def _get_surname(paper: Source) -> str:
    before, comma, _ = paper.authors[0].partition(",")
    words, last = before.split(), get_first_surname(Identity.of(paper))
    if comma:
        return before.strip()
    end = max((at for at, word in enumerate(words) if fold_text(word) == last), default=len(words))
    start = next((at for at, word in enumerate(words[:end]) if word.islower()), end)  # "van Dijk"
    return " ".join(words[start : end + 1]) or before
