"""Which of a document's figures a column may be asking for, by the words that go with each."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

from research_assistant.agents.context_window import measure
from research_assistant.documents import Document
from research_assistant.evidence.mentions import Mention, Reading, read_passage
from research_assistant.evidence.vocabulary import CONTROL, GROUP, PEOPLE, SD, TREATED
from research_assistant.evidence.words import find_terms
from research_assistant.studies.extraction.snippets import Snippet, list_snippets, write_snippets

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
_EACH = re.compile(r"\b(?:each|per|both)\b|每组|各")
_ARM = re.compile(r"((?:[\w-]+ )|\w{2,6})(?:(?:group|arm)\b|组)")
_STATISTICS = find_terms("mean median standard deviation") | {"sd"}
_ASKING = find_terms("group patients outcome endpoint event trial experienced")
"""Words of a question that do not say which figure it wants."""
_NEAR, _BEFORE = 0.7, 0.3
"""What a word counts for in a snippet or its caption, and in the sentence before."""
_UNMATCHED, _UNNAMED = 0.1, 0.6
"""What is left of a score with none of a subject's words, and with none of an arm's."""
_MOST_SIZES = 2
_TIE = 0.2


@dataclass(frozen=True, eq=False)
class Question:
    """A column, as what to look for."""

    terms: frozenset[str]
    subjects: tuple[dict[str, float], ...]
    names: tuple[dict[str, float], ...]
    """Both hold terms by their rarity, grouped by the other columns that have them too.

    So an outcome is one group and an arm another, and a long name for one cannot hide the other.
    """
    is_whole: bool
    is_size: bool
    """Whether it asks how large a group is, which a paper seldom says in the question's words."""


@dataclass(frozen=True)
class Match:
    """A number that the document gives, and how well it fits a question."""

    score: float
    snippet: Snippet
    value: str
    figure: Mention | None = None
    """None for a number that is only implied, as by "none"."""
    is_share: bool = False
    """Whether it is a percentage, where a count is wanted."""
    lead: float = 0
    """How much better the figure's own words fit this question than the likest other one."""


class Matcher:
    """A document's snippets, set against the columns that are asked for together."""

    def __init__(self, document: Document, columns: Sequence[tuple[str, str, bool]]) -> None:
        """Each column is its name, its question, and whether it is a whole number."""
        self._snippets = list_snippets(document)
        self._acronyms = frozenset().union(*(read_passage(p.text).acronyms for p in document.pages))
        self._terms = {each: self._find_terms(each.text) for each in self._snippets}
        self._context = {each: self._find_terms(each.context) for each in self._snippets}
        self._counts = Counter(term for terms in self._terms.values() for term in terms)
        defined = [found for page in document.pages for found in _ALIAS.finditer(page.text)]
        self._aliases = {
            found[1] or found[4]: find_terms(found[2] or found[3]) for found in reversed(defined)
        }
        self.questions = self._read_questions(columns)

    def _read_questions(self, columns: Sequence[tuple[str, str, bool]]) -> list[Question]:
        every = [self._add_alias(self._find_terms(text) - _ASKING) for _, text, _ in columns]
        # A column that names only who is counted in another is that group's size.
        counts = [
            terms
            for terms, (_, text, is_whole) in zip(every, columns, strict=True)
            if is_whole and (find_terms(text) & {PEOPLE, GROUP} or "number" in text.casefold())
        ]
        narrow = [terms for terms in counts if any(terms < other for other in every)]
        arms = (found[1] for _, text, _ in columns for found in _ARM.finditer(text))
        who = frozenset({CONTROL, TREATED}).union(*narrow, *map(find_terms, arms))
        questions = []
        for terms, (name, text, is_whole) in zip(every, columns, strict=True):
            groups: dict[tuple[bool, ...], dict[str, float]] = {}
            for term in terms - _STATISTICS:
                rarity = math.log(1 + len(self._snippets) / (self._counts[term] or 1)) ** 2
                key = tuple(term in each for each in every)
                # A word that the document lacks is the user's own, and counts for little.
                groups.setdefault(key, {})[term] = rarity if self._counts[term] else 1
            names = tuple(group for group in groups.values() if who & group.keys())
            subjects = tuple(group for group in groups.values() if group not in names)
            is_size = is_whole and (terms in narrow or bool(_SIZE.search(f"{name}: {text}")))
            questions.append(Question(terms, subjects, names, is_whole, is_size))
        return questions

    def _add_alias(self, terms: frozenset[str]) -> frozenset[str]:
        """The terms, with the B of "group B" if the document gives that name to what they name."""
        shares = {
            alias: len(own & terms) / len(own | terms) for alias, own in self._aliases.items()
        }
        best = [alias for alias in shares if shares[alias] == max(shares.values()) > 0]
        return terms | find_terms(f"group {best[0]}") - _ASKING if len(best) == 1 else terms

    def match(self, question: Question, beside: Sequence[Snippet] = ()) -> list[Match]:
        """The figures of the right kind, best first. A size is likeliest `beside` its count."""
        matches = []
        for snippet in self._snippets:
            for figure in snippet.sizes if question.is_size else snippet.figures:
                if weight := self._weigh_kind(question, snippet, figure):
                    lead = self._measure_lead(question, figure)
                    score = (
                        weight * self._score(question, snippet, figure) * (0.7 if lead < 0 else 1)
                    )
                    score *= _weigh_size(snippet, figure, beside) if question.is_size else 1
                    is_share = self._is_count(question) and figure.token.concept == "%"
                    value = snippet.read_value(figure)
                    matches.append(Match(score, snippet, value, figure, is_share, lead))
            for value in snippet.implied if question.is_whole and not question.is_size else ():
                matches.append(Match(0.8 * self._score(question, snippet, None), snippet, value))
        # A table says outright which column is whose.
        leads: dict[Snippet, float] = {}
        for each in sorted(matches, key=lambda each: each.lead):
            leads[each.snippet] = each.lead if each.snippet.table else -math.inf
        kept = (each for each in matches if each.lead > leads[each.snippet] - _TIE)
        return sorted(kept, key=lambda each: -each.score)

    def choose(
        self, question: Question, beside: Sequence[Snippet], max_bytes: int
    ) -> list[Snippet]:
        """The snippets to show with a question, which are the same for those about one subject."""
        alike = [
            other
            for other in self.questions
            if (other.subjects, other.is_size) == (question.subjects, question.is_size)
        ]
        rankings = [_rank(self.match(each, beside)) for each in alike]
        levels = list(zip_longest(*rankings))[: _MOST_SIZES if question.is_size else None]
        chosen = dict.fromkeys(filter(None, levels[0] if levels else ()))
        for snippet in (each for level in levels[1:] for each in level if each):
            if measure(write_snippets([*chosen, snippet])) <= max_bytes:
                chosen[snippet] = None
        return list(chosen)

    def is_clear(self, question: Question, chosen: Match, matches: Sequence[Match]) -> bool:
        """Whether the figure has the question's words, and no other number fits nearly as well."""
        rivals = [
            each.score
            for each in matches
            if each.value != chosen.value and each.lead >= 0
            if each.snippet is not chosen.snippet or each.lead > chosen.lead - _TIE
        ]
        # Papers give a group's size several times, and it changes as people drop out.
        is_alone = max(rivals, default=0) < chosen.score * (0.6 if question.is_size else 0.9)
        if not (is_alone and chosen.lead >= 0 and self.measure_subject(question, chosen) > 0.6):
            return False
        others = self._list_others(question)
        beside = [
            each
            for other in others
            for each in self.match(other)
            if each.snippet is chosen.snippet and each.figure is not chosen.figure and each.lead > 0
        ]
        # One that names no arm, or may be the whole trial's size, needs the other arm's beside it.
        return bool(beside) or not others or (chosen.lead > 0 and not question.is_size)

    def measure_subject(self, question: Question, match: Match) -> float:
        """The share of the question's subject that goes with the figure, from 0 to 1."""
        shares = (self._measure(each, match.snippet, match.figure) for each in question.subjects)
        return min(shares, default=1)

    def _score(self, question: Question, snippet: Snippet, figure: Mention | None) -> float:
        score = 1.0
        for floor, groups in ((_UNMATCHED, question.subjects), (_UNNAMED, question.names)):
            for group in groups:
                least = _UNNAMED if question.is_size else floor
                score *= least + (1 - least) * math.sqrt(self._measure(group, snippet, figure))
        return score * (1 if snippet.table else 0.9) / (1 + len(snippet.text) / 3000)

    def _measure_lead(self, question: Question, figure: Mention) -> float:
        def count(terms: frozenset[str]) -> float:
            return sum(
                weight
                for term in terms - _STATISTICS
                if (weight := figure.terms.get(term, 0)) > 0.5
            )

        others = self._list_others(question)
        return sum(
            count(question.terms - q.terms) - count(q.terms - question.terms) for q in others
        )

    def _list_others(self, question: Question) -> list[Question]:
        """The questions that this one could be taken for."""
        return [q for q in self.questions if q is not question and q.is_size == question.is_size]

    def _measure(
        self, group: dict[str, float], snippet: Snippet, figure: Mention | None, near: float = _NEAR
    ) -> float:
        weights = dict.fromkeys(self._context[snippet], _NEAR if snippet.table else _BEFORE)
        weights |= dict.fromkeys(self._terms[snippet], near)
        own = figure.terms if figure else {}
        found = (max(weights.get(t, 0), own.get(t, 0)) * rarity for t, rarity in group.items())
        return sum(found) / sum(group.values())

    def _weigh_kind(self, question: Question, snippet: Snippet, figure: Mention) -> float:
        """How likely a figure is to be of the kind that is wanted."""
        token = figure.token
        if question.is_size:
            return 0 if self._is_whole_trial(question, snippet, figure) else 1
        if not question.is_whole:
            # A standard deviation follows its mean, as in "4.1 (0.3)" and "4.1 ± 0.3".
            is_second = token.is_minor or bool(token.depth and snippet.table)
            fit = 1 if is_second == (SD in question.terms) else 0.7
            return fit * (0.5 if token.concept in ("p", "name") else 1)
        if not self._is_count(question):
            return token.key.isdigit() * (0.7 if token.concept else 1)
        if token.concept == "%":
            return 0 if snippet.counts else 0.8
        if not token.key.isdigit() or token.concept or token.is_minor:
            return 0
        if figure in snippet.counts:
            return 1
        return 0.3 if figure in snippet.sizes or (token.depth and snippet.table) else 0.75

    def _is_whole_trial(self, question: Question, snippet: Snippet, figure: Mention) -> bool:
        """Whether one arm's size is wanted, and this is how many were enrolled in all."""
        if not question.names or figure not in snippet.enrolled or _EACH.search(snippet.text):
            return False
        return len(snippet.sizes) == 1 or (
            figure is max(snippet.sizes, key=_read_count)
            and (
                _read_count(figure) >= sum(map(_read_count, snippet.sizes)) / 2
                and len(snippet.sizes) > 2
            )
        )

    def _is_count(self, question: Question) -> bool:
        """Beside a group's size, a whole number is a count of its members."""
        has_size = any(each.is_size for each in self.questions)
        return has_size and question.is_whole and not question.is_size

    def _find_terms(self, text: str) -> frozenset[str]:
        return Reading(text, 0, self._acronyms).terms


def _read_count(figure: Mention) -> int:
    return int(figure.token.key)


def _weigh_size(snippet: Snippet, figure: Mention, beside: Sequence[Snippet]) -> float:
    written = re.compile(rf"(?:= ?|/ ?|of (?:the )?){figure.token.key}\b")
    for count in beside:
        if count is snippet or count.is_in_table_of(snippet):
            return 4 if written.search(count.text.replace(",", "")) else 2
    likely = 1.3 if snippet.table else 0.7 if figure.token.is_minor else 1
    return likely * (1 if len(snippet.sizes) > 1 else 0.7)


def _rank(matches: Sequence[Match]) -> list[Snippet]:
    """The snippets of the matches that are nearly as good as the best."""
    good = (each.snippet for each in matches if each.score > matches[0].score * 0.75)
    return list(dict.fromkeys(good))
