"""Which of a document's figures a column may be asking for, by the words that go with each."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from research_assistant.documents import Document
from research_assistant.evidence.mentions import Reading, read_passage
from research_assistant.evidence.vocabulary import CONTROL, GROUP, PEOPLE, SD, TREATED
from research_assistant.evidence.words import find_acronyms, find_terms, read_tokens
from research_assistant.studies.extraction.snippets import Figure, Snippet, list_snippets

_SIZE = re.compile(
    r"(?:group|sample|arm) size|size of the \w* ?(?:group|sample|arm)|denominator|样本量|总人?数"
    r"|^(?:\w+ )?(?:n|total):|^n \w+:"
    r"|(?:number|participants|patients) (?:analy[sz]ed|randomi[sz]ed|assigned|allocated|enrolled)",
    re.IGNORECASE,
)
_ALIAS = re.compile(
    r"[Gg]roup ([A-H1-9]) \((?!\W*[nN]\W*=)([^()]{4,80})\)"
    r"|((?:[\w-]+ ){1,3})\([Gg]roup ([A-H1-9])\b"
)
_ABBREVIATION = re.compile(r"((?:[\w-]+\s){1,5})\(([A-Z][\w-]*[A-Z])s?[);,]")
_EACH = re.compile(r"\b(?:each|per|both)\b|每组|各")
_ARM = re.compile(r"((?:[\w-]+ )|\w{2,6})(?:(?:group|arm)\b|组)")
_STATISTICS = find_terms("mean median standard deviation") | {"sd"}
_ASKING = find_terms("group patients outcome endpoint event trial experienced")
"""Words of a question that do not say which figure it wants."""
_NOT_RESULTS = find_terms("baseline subgroup")
_NEAR, _BEFORE = 0.7, 0.3
"""What a word counts for in a snippet or its caption, and in the sentence before."""
_TIE = 0.2

_FITS: dict[str, dict[str, float]] = {
    "size": {"size": 1, "enrolled": 1},
    "count": {"count": 1, "percent": 0.9, "whole": 0.8, "enrolled": 0.7},
    "whole": dict.fromkeys(("count", "whole", "size", "enrolled"), 1) | {"other": 0.7},
    "spread": {"spread": 1, "other": 0.7, "whole": 0.7},
    "number": dict.fromkeys(("count", "whole", "percent", "other"), 1)
    | {"spread": 0.6, "size": 0.6},
}
"""For what a column asks for, how likely a figure of each kind is to be it."""


@dataclass(frozen=True, eq=False)
class Question:
    """A column, as what to look for."""

    text: str
    wants: str
    """A key of `_FITS`. Beside a group's size, a whole number is a count of its members."""
    terms: frozenset[str]
    subject: Mapping[str, float]
    """The terms of what is measured, by their rarity in the document."""
    arm: Mapping[str, float]
    """Those of the group. They are kept apart, so that a long name cannot hide the subject."""


@dataclass(frozen=True)
class Match:
    """A figure, and how well it fits a question."""

    score: float
    snippet: Snippet
    figure: Figure
    lead: float
    """How much better the figure's own words fit this question than the others like it."""


class Matcher:
    """A document's snippets, set against the columns that are asked for together."""

    def __init__(self, document: Document, columns: Sequence[tuple[str, str, bool]]) -> None:
        """Each column is its name, its question, and whether it is a whole number."""
        self._snippets = list_snippets(document)
        self._acronyms = frozenset().union(*(read_passage(p.text).acronyms for p in document.pages))
        self._terms = {each: self._find_terms(each.text) for each in self._snippets}
        self._spell_out(text for _, text, _ in columns)
        self._context = {each: self._find_terms(each.context) for each in self._snippets}
        self._labels = {s: find_terms(s.label) - _ASKING - _STATISTICS for s in self._snippets}
        self._counts = Counter(t for s in self._snippets for t in self._terms[s] | self._context[s])
        defined = [found for page in document.pages for found in _ALIAS.finditer(page.text)]
        self._aliases = {f[1] or f[4]: find_terms(f[2] or f[3]) for f in reversed(defined)}
        self._abbreviations = {
            found[2]: [token.term for token in read_tokens(found[1]) if token.kind == "word"]
            for page in reversed(document.pages)
            for found in reversed(list(_ABBREVIATION.finditer(page.text)))
        }
        self.questions = self._read_questions(columns)

    def match(self, question: Question, beside: Sequence[Snippet] = ()) -> list[Match]:
        """The figures of the right kind, best first. A size is likeliest `beside` its count."""
        matches = []
        for snippet in self._snippets:
            own = []
            for figure in snippet.figures:
                if score := _weigh_kind(question, snippet, figure):
                    lead = self._measure_lead(question, figure)
                    score *= self._score(question, snippet, figure) * (0.7 if lead < 0 else 1)
                    score *= _weigh_size(snippet, beside) if question.wants == "size" else 1
                    own.append(Match(score, snippet, figure, lead))
            if snippet.table and own:  # A table says outright which column is whose.
                own = [each for each in own if each.lead > max(m.lead for m in own) - _TIE]
            if question.arm and not _names_arms(own):
                own = [replace(each, score=each.score * 0.6) for each in own]
            matches += own
        if question.wants == "count":  # A count is better than the percentage that it comes to.
            counts = [each.figure for each in matches if each.figure.kind == "count"]
            shares = {_write_percent(figure, digits) for figure in counts for digits in (1, 2)}
            matches = [
                m for m in matches if m.figure.kind != "percent" or m.figure.value not in shares
            ]
        return sorted(matches, key=lambda each: -each.score)

    def find_denominator(self, count: Figure) -> Match | None:
        """The one number that a count's percentage bears out, though nothing calls it a size."""
        fitting = {
            figure.value: Match(0, snippet, figure, 0)
            for snippet in reversed(self._snippets)
            for figure in snippet.figures
            if figure.kind in _FITS["whole"] and figure.value.isdigit()
            if "." in count.percent and count.fits_size(figure.value)
        }
        return next(iter(fitting.values())) if len(fitting) == 1 else None

    def is_clear(self, question: Question, chosen: Match, matches: Sequence[Match]) -> bool:
        """Whether the figure has the question's words, and no other number fits nearly as well."""
        rivals = [
            each.score
            for each in matches
            if each.figure.value != chosen.figure.value and each.lead >= 0
            if each.snippet is not chosen.snippet or each.lead > chosen.lead - _TIE
            if each.figure.kind != "percent" or chosen.figure.kind == "percent"
        ]
        # Papers give a group's size several times, and it changes as people drop out.
        is_size = question.wants == "size"
        if max(rivals, default=0) >= chosen.score * (0.6 if is_size else 0.9) or chosen.lead < 0:
            return False
        if not is_size and not self._has_subject(question, chosen):
            return False
        others = self._list_others(question)
        is_paired = any(
            each.snippet is chosen.snippet and each.figure is not chosen.figure and each.lead > 0
            for other in others
            for each in self.match(other)
        )
        # One that names no arm, or may be the whole trial's size, needs the other arm's beside it.
        return is_paired or not others or (chosen.lead > 0 and not is_size)

    def list_alike(self, question: Question) -> list[Question]:
        """The questions about the same subject, such as those of the other arms."""
        own = question.subject.keys()
        measured = (each for each in self.questions if each.wants != "size")
        return [
            q for q in measured if len(own & q.subject.keys()) >= len(own | q.subject.keys()) * 0.7
        ]

    def measure_subject(self, question: Question, match: Match) -> float:
        """The share of the question's subject that goes with the figure, from 0 to 1."""
        return self._measure(question.subject, match.snippet, match.figure)

    def _has_subject(self, question: Question, match: Match) -> bool:
        """Whether the snippet has most of the subject's words, and a row has few besides."""
        near = self._terms[match.snippet] | self._context[match.snippet]
        found = question.subject.keys() & near
        label = find_terms(match.snippet.name) - _ASKING - _STATISTICS
        is_narrower = len(label - question.terms) > len(label) / 2
        is_most = len(found) * 3 >= len(question.subject) * 2
        return is_most and not is_narrower and self.measure_subject(question, match) > 0.65

    def _spell_out(self, questions: Iterable[str]) -> None:
        """Give a snippet that has an acronym the words for it, if the document has them too."""
        spelled: dict[str, set[str]] = defaultdict(set)
        for text in questions:
            tokens = read_tokens(text)
            for place, acronym in find_acronyms(tokens, text, self._acronyms).items():
                spelled[acronym].add(tokens[place].term)
        for acronym, words in spelled.items():
            if any(words <= terms for terms in self._terms.values()):
                self._terms |= {s: t | words for s, t in self._terms.items() if acronym in t}

    def _read_questions(self, columns: Sequence[tuple[str, str, bool]]) -> list[Question]:
        every = [self._translate(self._find_terms(text) - _ASKING) for _, text, _ in columns]
        # A column that names only who is counted in another is that group's size.
        narrow = [
            terms
            for terms, (_, text, is_whole) in zip(every, columns, strict=True)
            if is_whole and (find_terms(text) & {PEOPLE, GROUP} or "number" in text.casefold())
            if any(terms < other for other in every)
        ]
        sizes = [
            is_whole and (terms in narrow or bool(_SIZE.search(f"{name}: {text}")))
            for terms, (name, text, is_whole) in zip(every, columns, strict=True)
        ]
        measured = [terms for terms, is_size in zip(every, sizes, strict=True) if not is_size]
        # A word of one arm's name is of the subject too if every arm's column has it.
        shared = frozenset.intersection(*measured) if len(measured) > 1 else frozenset()
        arms = (found[1] for _, text, _ in columns for found in _ARM.finditer(text))
        who = frozenset({CONTROL, TREATED}).union(*narrow, *map(find_terms, arms))
        who = (who - shared) | (frozenset.intersection(*every) if narrow else frozenset())
        questions = []
        for terms, is_size, (_, text, is_whole) in zip(every, sizes, columns, strict=True):
            wants = "spread" if SD in terms else "number"
            if is_whole:
                wants = "size" if is_size else "count" if any(sizes) else "whole"
            weights = {term: self._weigh_term(term) for term in terms - _STATISTICS}
            arm = {term: weight for term, weight in weights.items() if term in who}
            subject = {term: weight for term, weight in weights.items() if term not in who}
            questions.append(Question(text, wants, terms, subject, arm))
        return questions

    def _weigh_term(self, term: str) -> float:
        """A word that the document lacks is the user's own, and counts for little."""
        count = self._counts[term]
        return math.log(1 + len(self._snippets) / count) ** 2 if count else 1

    def _translate(self, terms: frozenset[str]) -> frozenset[str]:
        """The terms in the document's words: "anaemic" for "anaemia", "group B" for its drug."""
        terms = frozenset(
            term if self._counts[term] else next(filter(_make_kin_test(term), self._counts), term)
            for term in terms
        )
        for short, words in self._abbreviations.items():
            if len(words) > 1 and set(words[-max(2, len(short) - 2) :]) <= terms:
                terms |= find_terms(short)
        shares = {name: len(own & terms) / len(own | terms) for name, own in self._aliases.items()}
        best = [name for name in shares if shares[name] == max(shares.values()) > 0]
        return terms | find_terms(f"group {best[0]}") - _ASKING if len(best) == 1 else terms

    def _score(self, question: Question, snippet: Snippet, figure: Figure) -> float:
        # A paper has many names for one arm, and seldom gives a size in the question's words.
        floor = 0.6 if question.wants == "size" else 0.1
        subject, arm = (
            math.sqrt(self._measure(terms, snippet, figure))
            for terms in (question.subject, question.arm)
        )
        fit = (floor + (1 - floor) * subject) * (0.6 + 0.4 * arm)
        if question.wants == "size":
            return fit
        if not snippet.table:
            return fit * 0.8 / (1 + len(snippet.label) / 2000)
        # A row is less likely if it is about more than is asked, or about the trial's start.
        label = self._labels[snippet]
        fit *= 0.8 + 0.2 * len(label & question.terms) / max(1, len(label))
        return fit * 0.85 ** len(self._context[snippet] & _NOT_RESULTS - question.terms)

    def _measure(self, terms: Mapping[str, float], snippet: Snippet, figure: Figure) -> float:
        weights = dict.fromkeys(self._context[snippet], _NEAR if snippet.table else _BEFORE)
        weights |= dict.fromkeys(self._terms[snippet], _NEAR)
        found = (max(weights.get(t, 0), figure.terms.get(t, 0)) * terms[t] for t in terms)
        return sum(found) / sum(terms.values()) if terms else 1

    def _measure_lead(self, question: Question, figure: Figure) -> float:
        def count(terms: frozenset[str]) -> float:
            weights = (figure.terms.get(term, 0) for term in terms - _STATISTICS)
            return sum(weight for weight in weights if weight > 0.5)

        own, others = question.terms, self._list_others(question)
        return sum(count(own - other.terms) - count(other.terms - own) for other in others)

    def _list_others(self, question: Question) -> list[Question]:
        """The questions that this one could be taken for."""
        return [q for q in self.questions if q is not question and q.wants == question.wants]

    def _find_terms(self, text: str) -> frozenset[str]:
        return Reading(text, 0, self._acronyms).terms


def _make_kin_test(term: str) -> Callable[[str], bool]:
    def is_kin(other: str) -> bool:
        shared = len(list(takewhile(bool, map(str.__eq__, term, other))))
        return term.isalpha() and shared >= max(4, min(len(term), len(other)) - 1, len(term) - 3)

    return is_kin


def _weigh_kind(question: Question, snippet: Snippet, figure: Figure) -> float:
    if figure.kind == "percent" and question.wants == "count":
        if any(each.kind == "count" for each in snippet.figures):
            return 0
    elif figure.kind == "enrolled" and question.wants == "size" and question.arm:
        sizes = sorted(int(f.value) for f in snippet.figures if f.kind in ("size", "enrolled"))
        is_pair = len(sizes) == 2 and sizes[1] < sizes[0] * 4
        is_total = int(figure.value) >= sum(sizes) / 2 and not is_pair
        if is_total and not _EACH.search(snippet.text):
            return 0  # It is the whole trial's size.
    return _FITS[question.wants].get(figure.kind, 0)


def _write_percent(count: Figure, digits: int) -> str:
    size = int(count.out_of or 0)
    return f"{int(count.value) * 100 / size:.{digits}f}" if size else ""


def _names_arms(matches: Sequence[Match]) -> bool:
    """Whether a snippet's figures are by arm, and not of the whole trial. "None" holds for all."""
    kinds = Counter(each.figure.kind for each in matches if each.figure.kind != "whole")
    is_pair = any(count > 1 for count in kinds.values())
    is_none = any(each.figure.value == "0" and not each.figure.terms for each in matches)
    return is_pair or is_none or any(each.lead for each in matches)


def _weigh_size(snippet: Snippet, beside: Sequence[Snippet]) -> float:
    if snippet in beside:
        return 3
    if any(map(snippet.is_in_table_of, beside)):
        return 2
    is_one = sum(each.kind in ("size", "enrolled") for each in snippet.figures) == 1
    return (1.2 if snippet.table else 1) * (0.7 if is_one else 1)
