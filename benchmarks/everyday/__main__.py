"""Everyday questions on the embedded model, in mixed folders.

python -m benchmarks.everyday DATA [--half held-out] [--arms auto,released,create_agent]

It is a comparison, so an answer that is stored under --results is not asked for again.
"""

from benchmarks.arms import command, run_arms
from benchmarks.everyday.cases import HALVES, load_cases, make_folders, score


def main() -> None:
    parser = command(__doc__)
    parser.add_argument("--half", choices=HALVES, default="tuning")
    parser.add_argument("--only", default="", help="the kinds or ids of the questions to ask")
    options = parser.parse_args()
    scratch, only = options.results / "folders", set(filter(None, options.only.split(",")))
    make_folders(options.data, scratch)
    cases = [c for c in load_cases(options.half, scratch) if not only or {c.id, c.kind} & only]
    run_arms(cases, score, f"everyday-{options.half}", options)


if __name__ == "__main__":
    main()
