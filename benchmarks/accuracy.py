"""Questions of four public sets, each on a workspace with one kind of source.

python -m benchmarks.accuracy DATA [--arms auto,released,create_agent] [--side tuning]

It is a comparison, so an answer that is stored under --results is not asked for again.
"""

from benchmarks.arms import command, run_arms
from benchmarks.asking import Case
from benchmarks.data_sets import SETS, load_cases
from research_assistant import Answer, is_right


def score(answer: Answer, case: Case) -> bool:
    return is_right(answer.text, case.expected, case.question)


def main() -> None:
    parser = command(__doc__)
    parser.add_argument("--sets", default=",".join(SETS))
    parser.add_argument("--side", choices=["tuning", "fresh"], default="fresh")
    parser.add_argument("--count", type=int, default=10, help="questions from each set")
    options = parser.parse_args()
    cases = [
        case
        for name in options.sets.split(",")
        for case in load_cases(options.data, name, options.side, options.count, options.results)
    ]
    run_arms(cases, score, f"accuracy-{options.side}", options)


if __name__ == "__main__":
    main()
