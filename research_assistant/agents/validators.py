"""Validators: the tests that an answer passes through, each of which can send it back once."""

from research_assistant.agents.output import InvalidValue
from research_assistant.agents.turn import Turn
from research_assistant.prompts import read_prompt
from research_assistant.results import Answer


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
