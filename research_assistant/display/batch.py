"""A batch as an HTML table."""

from collections import Counter

from research_assistant.display.markdown import without_markdown
from research_assistant.display.markup import render
from research_assistant.studies.batch import Batch
from research_assistant.studies.comparison import share_supported

_ROWS = 50


def batch_html(batch: Batch) -> str:
    rows = [
        (question, answer, without_markdown(answer.text), share_supported([answer]))
        for question, answer in zip(batch.questions[:_ROWS], batch.answers[:_ROWS], strict=True)
    ]
    costs = [answer.usage.cost for answer in batch if answer.usage.requests or answer.usage.cost]
    return render(
        "batch",
        batch=batch,
        rows=rows,
        statuses=Counter(answer.status for answer in batch).most_common(),
        supported=share_supported(batch),
        checked=sum(len(answer.checks) for answer in batch),
        tokens=sum(answer.usage.input_tokens + answer.usage.output_tokens for answer in batch),
        cost=sum(cost or 0 for cost in costs) if costs and None not in costs else None,
    )
