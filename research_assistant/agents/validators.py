"""Validators: the tests that an answer passes through, each of which can send it back once."""

from research_assistant.agents.output import InvalidValue
from research_assistant.agents.pretence import asks_about_code, only_pretends
from research_assistant.agents.turn import Turn
from research_assistant.prompts import read_prompt
from research_assistant.results import PLAN, Answer


class Validator:
    """A test of an answer."""

    keeps_draft = False
    """Whether an answer that it sent back stands, if the model then gives no other."""

    def objection(self, answer: Answer, turn: Turn) -> str | None:
        """What to tell the model is wrong with its answer; None to let it pass."""
        raise NotImplementedError

    def may_object(self, text: str, turn: Turn) -> bool:
        """Whether an answer that starts with `text` might be sent back."""
        return True


class RunFirst(Validator):
    """Sends back a reply that only writes or announces the work, when no tool has run."""

    def objection(self, answer: Answer, turn: Turn) -> str | None:
        return read_prompt("unrun") if self.may_object(answer.text, turn) else None

    def may_object(self, text: str, turn: Turn) -> bool:
        calls = (step for step in turn.steps if step.tool != PLAN)
        if not turn.tools or any(step.fault not in ("format", "arguments") for step in calls):
            return False
        return only_pretends(text, turn.tools) and not asks_about_code(turn.question)


class OfType(Validator):
    """Sends back an answer that is not a value of the type that `output=` asks for."""

    def objection(self, answer: Answer, turn: Turn) -> str | None:
        if not (turn.output and answer.status == "invalid"):
            return None
        try:
            turn.output.read(answer.text)
        except InvalidValue as problem:
            turn.invalid_values += 1
            return turn.output.objection(problem)
        return None


class RepairClaims(Validator):
    """Sends back an answer with claims that are in no source. It is `verify="repair"`."""

    keeps_draft = True

    def objection(self, answer: Answer, turn: Turn) -> str | None:
        claims = dict.fromkeys(
            f"{check.text} (its source says otherwise)"
            if check.verdict == "contradicted"
            else check.text
            for check in answer.checks
            if not check.supported
        )
        if not (claims and (turn.tools or turn.given)) or answer.status != "answered":
            return None
        return read_prompt("unsupported").replace("{claims}", "; ".join(claims))
