"""Results made by hand, to be displayed."""

from dataclasses import replace

from research_assistant.results import Answer, Check, Source, Step, Usage
from research_assistant.studies.batch import Batch
from research_assistant.studies.comparison.comparison import Comparison
from research_assistant.studies.runs import Question, Run

SQL = "SELECT city, AVG(citations) AS mean FROM papers WHERE year >= 2022 AND kind = 'full'"
CODE = "# One bar a city\nfor n in range(3):\n    print('bar', n)"
ROWS = Source(number=1, kind="sql", locator=SQL, text="city | mean\nParis | 5766.67")
FILE = Source(number=2, kind="file", locator="notes/survey.pdf", page=4, text="It grew slowly.")
PAGE = Source(
    number=3,
    kind="paper",
    locator="https://example.org/a?b=1&c=2",
    title="Counting citations",
    text="An abstract.",
    authors=("A. One", "B. Two"),
    year=2023,
)
OUTPUT = Source(number=4, kind="code", locator=CODE, text="bar 0")


def claim(text, part, source=None, kind="number"):
    return Check(
        kind=kind, text=part, supported=source is not None, source=source, start=text.index(part)
    )


def plain(text, *checks, **more):
    fields = {"question": "Which?", "status": "answered", "sources": (ROWS, FILE, PAGE, OUTPUT)}
    return Answer(text=text, checks=checks, **fields | more)


def rich(city="Paris"):
    text = (
        f'**{city}** leads with a mean of 5,766.67 citations [1], and the field "grew slowly" '
        "[2, 3]. About 820 papers cost between $5 and $6.\n\n"
        "| Kind | Share |\n|---|--:|\n| full | most |\n\n- one `item`\n- 另一项"
    )
    return plain(
        text,
        claim(text, "5,766.67", ROWS),
        claim(text, "[1]", ROWS, "citation"),
        claim(text, "grew slowly", FILE, "quote"),
        claim(text, "820"),
        steps=(
            Step(tool="query_sqlite", args={"sql_query": SQL}, observation=ROWS.text, seconds=0.1),
            Step(tool="search_academic", args={"query": "growth"}, observation="No.", failed=True),
            Step(tool="execute_python_code", args={"code": CODE}, observation="bar 0", seconds=1),
        ),
        usage=Usage(requests=3, input_tokens=1200, output_tokens=80, cost=0.00042),
        seconds=3.2,
        style="tools",
        model="scripted",
    )


def hostile(address):
    """Markup in every field, which would run a script or load `address`."""
    tags = (
        f"\"'></pre></title><script>window.ran=1</script><img src={address} onerror=window.ran=1>"
    )
    text = (
        f"{tags} [1]\n\n![a]({address}) [b](javascript:window.ran=1) [c](data:text/html,x) "
        f"<javascript:window.ran=1> [d](JaVa&#x53;cript:x) [![e]({address})](//x)\n\n"
        f"<style>@import '{address}';</style>\n\n```{tags}\n{tags}\n```\n\n[1]: javascript:x"
    )
    sources = (
        Source(number=1, kind="page", locator="javascript:window.ran=1", title=tags, text=tags),
        Source(number=2, kind="sql", locator=tags, text="\ud800\x00"),
        Source(number=3, kind="paper", locator=f'{address}"onclick="x', text="", authors=(tags,)),
    )
    step = Step(tool=tags, args={tags: tags, "code": tags}, observation=tags)
    fields = {"error": tags, "model": tags, "style": tags, "question": tags, "status": "cut_off"}
    return plain(text, claim(text, tags), sources=sources, steps=(step,), **fields)


def runs(arms=("tools", "react", "json"), questions=12, expected="Paris", cost=0.0004):
    made = []
    for rank, arm in enumerate(arms):
        for at in range(questions):
            answer = rich("Rome" if at % 5 < rank * 2 % 5 else "Paris")
            usage = replace(answer.usage, input_tokens=900 * (rank + 1))
            answer = replace(answer, usage=replace(usage, cost=cost and cost * (rank + 1)))
            if rank and at == rank:
                answer = replace(answer, status="timeout", error="No reply.", text="", checks=())
            question = Question(id=f"q{at}", text=f"Which city leads in {at}?", expected=expected)
            made.append(Run(arm=arm, position=at, repeat=0, question=question, answer=answer))
    return made


def comparison(home, made=None, name="cities"):
    return Comparison(name=name, runs=runs() if made is None else made, consult=None, home=home)


def batch(home, answers):
    questions = [Question(id=str(n), text=each.question) for n, each in enumerate(answers, 1)]
    return Batch(name="survey", questions=tuple(questions), answers=tuple(answers), home=home)
