"""Giving each of a conversation's questions its tape."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from langchain_core.tools import BaseTool

from research_assistant.agents.agent import ResearchAgent
from research_assistant.agents.styles import AUTO, find_style
from research_assistant.agents.tape import RecordingTape, ReplayingTape, Tape
from research_assistant.models.recorded import describe_model
from research_assistant.results import Answer
from research_assistant.agents.recording.file import Cue, Recorder, Recording


@dataclass(frozen=True, kw_only=True)
class Deck:
    file: Recorder | Recording | None
    cue: Cue
    """What the conversation's cues have in common."""
    own_model: bool
    """Whether the model is the assistant's, and not one of a comparison's."""
    outputs: Path
    secrets: Sequence[str]
    _asked: Counter[tuple[str, str]] = field(default_factory=Counter)

    def tape(self, question: str, agent: ResearchAgent, tools: Sequence[BaseTool]) -> Tape:
        if self.file is None:
            return Tape()
        style = agent.style.name
        occurrence = self.cue.occurrence + self._asked[question, style]
        cue = replace(self.cue, question=question, style=style, occurrence=occurrence)
        if isinstance(self.file, Recording):
            return ReplayingTape(self.file, cue, self.outputs)
        definitions = agent.toolbox.definitions
        setting = {
            "model": describe_model(agent.model, find_style(AUTO, agent.model).name),
            "own_model": self.own_model,
            "tools": [definitions[t.name] | {"return_direct": t.return_direct} for t in tools],
        }
        secrets = [*self.secrets, *agent.model.secrets]
        return RecordingTape(self.file, cue, setting, self.outputs, secrets)

    def count(self, answer: Answer) -> None:
        """Only a finished question is recorded, so only that counts as asked."""
        if self.file:
            self._asked[answer.question, answer.style] += 1
