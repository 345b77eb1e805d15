"""Why a run was lost."""

from collections import Counter

from research_assistant.results import Answer

CAUSES = ("format", "arguments", "tool_error", "loop", "limit", "server", "wrong_answer")


def cause_of_loss(answer: Answer, correct: bool | None) -> str | None:
    """One of `CAUSES`; None for a right answer, or for one that there is no way to mark."""
    if answer.status == "answered" and correct is not False:
        return None
    if answer.status == "error":
        return "server"
    if answer.status not in ("answered", "step_limit"):
        return "limit"
    # A fault that a later step got past did not lose the run, unless faults used up the steps.
    steps = [step for step in answer.steps if step.fault != "evidence"]
    fault = steps[-1].fault if steps else None
    faults = Counter(step.fault for step in steps if step.fault)
    if not fault and answer.status == "step_limit" and 2 * faults.total() > len(steps):
        fault = faults.most_common(1)[0][0]
    if fault:
        return "tool_error" if fault == "tool" else fault
    return "wrong_answer" if answer.status == "answered" else "limit"
