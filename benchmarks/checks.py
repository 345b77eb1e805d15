"""How often the checks flag a true answer, and the same with one figure or quotation altered.

python -m benchmarks.checks DATA [--count 100] [--seed 0] [--show]

Answers are made from templates, with no model. An alteration is drawn without a look at the
sources, so one that lands on another figure of theirs counts as missed.
"""

import argparse
import random
import re
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from benchmarks.data_sets import records
from research_assistant import ResearchAssistant
from research_assistant.evidence.checks import check_answer
from research_assistant.results import Answer, Source

FIGURE_FRAMES = (
    "The answer is {}.",
    "It comes to **{}** [1].",
    "{}",
    "1. I looked it up.\n2. The result is {} [1].",
    "| Item | Value |\n|---|---|\n| Result | {} |",
    "根据查询结果，答案是{}[1]。",
    "结果为 {}。【1】",
)
PASSAGE_FRAMES = ("{} [1].", "According to [1], {}.", "## 1. Finding\n\n- {}", "资料显示：{}[1]。")
QUOTE_FRAMES = (
    'It says "{}" [1].',
    "In its words, “{}.” [1]",
    "The text has '{}'.",
    "From [1]:\n\n> {}",
    "原文写道：「{}」[1]。",
    "It reads «*{}*».",
)
NUMBER = re.compile(r"(?<![\w.,-])\d+(?:,\d{3})*(?:\.\d+)?(?!\w|[.,]\d)")


@dataclass(frozen=True)
class Case:
    question: str
    sources: tuple[Source, ...]
    true: str
    altered: str
    alteration: str

    def answer(self, text: str) -> Answer:
        return Answer(question=self.question, text=text, status="answered", sources=self.sources)


def written(value: float, rng: random.Random) -> str:
    """One of the ways in which a writer gives a value."""
    whole = value == int(value)
    ways = [f"{value:.0f}", f"{value:,.0f}"] if whole else [f"{value:.2f}", f"{value:,.1f}"]
    if 0 < value < 1:
        ways = [f"{value:.3f}", f"{value:.1%}"]
    if value >= 3000:
        ways += [f"about {float(f'{value:.2g}'):,.0f}", f"{value / 1000:.1f} thousand"]
    if value >= 10_000:
        ways.append(f"{value / 10_000:.1f}万")
    return rng.choice(ways)


def alter_figure(text: str, rng: random.Random) -> tuple[str, str]:
    """Another value in the same form, and how it was made."""
    match = re.search(r"\d[\d,]*(?:\.\d+)?", text)
    digits = match[0].replace(",", "")
    value, places = float(digits), len(digits.partition(".")[2])
    at = rng.choice([index for index, char in enumerate(digits) if char != "."])
    options = {
        "last place off by one": value + (rng.choice([-1, 1]) if value else 1) * 10**-places,
        "one digit changed": float(f"{digits[:at]}{rng.randrange(10)}{digits[at + 1 :]}"),
        "ten times off": value * rng.choice([10, 0.1]),
        "5 to 30% off": value * (1 + rng.choice([-1, 1]) * rng.uniform(0.05, 0.3)),
    }
    if digits[at : at + 2].isdigit():
        swapped = digits[:at] + digits[at : at + 2][::-1] + digits[at + 2 :]
        options["digits swapped"] = float(swapped)
    how = rng.choice([k for k, new in options.items() if 0 <= round(new, places) != value])
    new = f"{options[how]:{',' if ',' in match[0] else ''}.{places}f}"
    return text[: match.start()] + new + text[match.end() :], how


def alter_quotation(words: list[str], others: list[str], rng: random.Random) -> tuple[str, str]:
    at = rng.randrange(1, len(words) - 2)
    head, word, tail = words[:at], words[at], words[at + 1 :]
    options = {
        "word replaced": [*head, rng.choice(others), *tail],
        "word dropped": [*head, *tail],
        "words swapped": [*head, tail[0], word, *tail[1:]],
        "negated": [*head, "not", word, *tail],
    }
    how = rng.choice([how for how, new in options.items() if new != words])
    return " ".join(options[how]), how


def lines(path: Path, rng: random.Random) -> list[dict]:
    rows = records(path)
    return rng.sample(rows, len(rows))


def figure_case(question: str, source: Source, value: float, rng: random.Random) -> Case:
    frame, true = rng.choice(FIGURE_FRAMES), written(value, rng)
    altered, how = alter_figure(true, rng)
    return Case(question, (source,), frame.format(true), frame.format(altered), how)


def queries(data: Path, rng: random.Random) -> Iterator[Case]:
    """Gold queries, run by the real tool."""
    for row in lines(data / "sql" / "questions.jsonl", rng):
        if isinstance(row["answer"], str):
            continue
        database = data / "sql" / "db" / f"{row['db']}.sqlite"
        with (
            tempfile.TemporaryDirectory() as home,
            ResearchAssistant(database=database, home=home, offline=True) as assistant,
        ):
            [source] = assistant.tools["query_sqlite"].work(row["gold_sql"]).sources
        yield figure_case(row["question"], replace(source, number=1), row["answer"], rng)


def calculations(data: Path, rng: random.Random) -> Iterator[Case]:
    """Arithmetic on a word problem's own numbers. The set has no worked solutions to run."""
    for row in lines(data / "gsm8k" / "questions.jsonl", rng):
        values = [float(each.replace(",", "")) for each in NUMBER.findall(row["question"])]
        if len(values) < 2 or not all(values):
            continue
        a, b = values[:2]
        sums = {"a * b": a * b, "a / b": a / b, "round(a / (a + b), 4)": round(a / (a + b), 4)}
        formula, label = rng.choice(list(sums)), rng.choice(["", "Result: "])
        code = f"a = {a}\nb = {b}\nresult = {formula}\nprint(f'{label}{{result}}')"
        source = Source(number=1, kind="code", locator=code, text=f"{label}{sums[formula]}")
        yield figure_case(row["question"], source, sums[formula], rng)


def passages(corpus: Path, rng: random.Random) -> Iterator[tuple[Source, ...]]:
    """Three at a time, as from a search; the answer draws on the first."""
    rows = lines(corpus, rng)
    for start in range(0, len(rows) - 2, 3):
        yield tuple(
            Source(number=n, kind="file", locator="corpus", title=row["title"], text=row["text"])
            for n, row in enumerate(rows[start : start + 3], 1)
        )


def sentence_of(source: Source, pattern: re.Pattern[str], rng: random.Random) -> str:
    sentences = [each.rstrip(".") for each in re.split(r"(?<=[a-z)]\.) +(?=[A-Z])", source.text)]
    return rng.choice([each for each in sentences if pattern.search(each)] or [""])


def reported(corpus: Path, rng: random.Random) -> Iterator[Case]:
    """A sentence with figures, given as the answer's own."""
    for sources in passages(corpus, rng):
        if sentence := sentence_of(sources[0], NUMBER, rng):
            match, frame = rng.choice(list(NUMBER.finditer(sentence))), rng.choice(PASSAGE_FRAMES)
            true = match[0].replace(",", rng.choice([",", ""]))
            altered, how = alter_figure(true, rng)
            head, tail = sentence[: match.start()], sentence[match.end() :]
            texts = (frame.format(head + figure + tail) for figure in (true, altered))
            yield Case("What is reported?", sources, *texts, how)


def quoted(corpus: Path, rng: random.Random) -> Iterator[Case]:
    for sources in passages(corpus, rng):
        if words := sentence_of(sources[0], re.compile(r"(?:\S+ ){7}"), rng).split():
            start = rng.randrange(len(words) - 5)
            words = words[start : start + rng.randint(5, 14)]
            altered, how = alter_quotation(words, sources[1].text.split(), rng)
            if len(words) > 8 and rng.random() < 0.3:
                words = [*words[:3], "…", *words[5:]]
            frame, case = rng.choice(QUOTE_FRAMES), rng.choice([str, str.lower, str.capitalize])
            texts = (frame.format(case(text)) for text in (" ".join(words), altered))
            yield Case("What does it say?", sources, *texts, how)


def is_flagged(answer: Answer, seconds: list[float]) -> bool:
    started = time.perf_counter()
    checks = check_answer(answer)
    seconds.append(time.perf_counter() - started)
    return not all(check.supported for check in checks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--count", type=int, default=100, help="pairs of answers in each group")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--show", action="store_true", help="print each mistake")
    options = parser.parse_args()
    data, rng = options.data, random.Random(options.seed)
    groups = {"sql": queries(data, rng), "calculations": calculations(data, rng)}
    for name in ("hotpot", "retrieval"):
        groups[f"{name} figures"] = reported(data / name / "corpus.jsonl", rng)
        groups[f"{name} quotations"] = quoted(data / name / "corpus.jsonl", rng)
    pairs, caught, alarms, seconds = Counter(), Counter(), Counter(), []
    for group, cases in groups.items():
        for case in islice(cases, options.count):
            alarm = is_flagged(case.answer(case.true), seconds)
            catch = is_flagged(case.answer(case.altered), [])
            for row in ((0, group), (1, case.alteration), (2, "all")):
                pairs[row] += 1
                caught[row] += catch
                alarms[row] += alarm
            if options.show and alarm:
                print(f"false alarm, {group}: {case.true!r}")
            if options.show and not catch:
                print(f"missed, {group}: {case.altered!r}")
    print(f"{'':24}{'pairs':>6}{'altered flagged':>17}{'true flagged':>14}")
    for row, count in sorted(pairs.items()):
        print(f"{row[1]:24}{count:6}{caught[row] / count:17.1%}{alarms[row] / count:14.1%}")
    print(f"median {statistics.median(seconds) * 1000:.2f} ms an answer, with sources not yet read")


if __name__ == "__main__":
    main()
