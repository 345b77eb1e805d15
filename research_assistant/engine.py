"""One model, and the agents that are built on it."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from langchain_core.prompts import ChatPromptTemplate
from langchain_core.tools import BaseTool

from research_assistant.agents.agent import ResearchAgent
from research_assistant.agents.briefing import Briefing
from research_assistant.agents.custom_prompt import check_prompt
from research_assistant.agents.guidance import guidance_for
from research_assistant.agents.styles import find_style
from research_assistant.agents.styles.base import Style
from research_assistant.events import Listener, Notice
from research_assistant.models.choose import choose_model, local_spec
from research_assistant.models.model import Model
from research_assistant.models.recorded import recorded_model
from research_assistant.models.throttle import Throttle
from research_assistant.settings import Settings
from research_assistant.agents.recording.file import Recording


class Engine:
    """Mistakes in the settings show at once. The embedded model waits until it is needed."""

    def __init__(
        self,
        settings: Settings,
        environment: Mapping[str, str],
        listener: Listener,
        *,
        prompt: ChatPromptTemplate | None,
        recording: Recording | None,
        alias: str | None,
        own: bool,
        shared: bool,
    ) -> None:
        """`alias` is what the caller named it, if at all. `shared` is for a batch."""
        self._settings, self._environment, self._listener = settings, environment, listener
        self._prompt, self._shared = prompt, shared
        self._lock = threading.RLock()
        self._agents: dict[Style, ResearchAgent] = {}
        self._briefings: dict[bool, Briefing] = {}
        self._model: Model | None = None
        self.alias, self.own = alias or "local", own
        self.embedded = local_spec(settings, environment) is not None
        if recording:
            description = recording.model(alias, own=own)
            if alias and alias not in (description["alias"], description["name"]):
                listener(Notice(f"Replaying `{description['name']}`, and not `{alias}`."))
            self._model, self.alias = recorded_model(description), description["alias"]
            self.embedded = self._model.embedded
        if not self.embedded:
            style = find_style(settings.style, self.model)
            if prompt and not shared:
                check_prompt(prompt, style)

    @property
    def model(self) -> Model:
        with self._lock:
            if self._model is None:
                model = choose_model(self._settings, self._environment, self._listener)
                throttle = Throttle(model.slots) if model.embedded else Throttle()
                guided = {"on": True, "off": False}.get(self._settings.guidance, model.small)
                model = replace(model, small=guided, throttle=throttle if self._shared else None)
                self._model = replace(model, auto_style=guidance_for(model).style)
            return self._model

    @property
    def observation_chars(self) -> int:
        """The embedded model reads slowly; on any model, a few results have to fit the context."""
        if self._settings.max_observation_chars:
            return self._settings.max_observation_chars
        return 2200 if self.embedded else min(8000, self.model.context_tokens // 2)

    def briefing(self, style: Style, read: Callable[[], Briefing]) -> Briefing:
        """A batch reads it once, so that all its questions are told the same."""
        if not self._shared:
            return read()
        with self._lock:
            if style.uses_tools not in self._briefings:
                self._briefings[style.uses_tools] = read()
            return self._briefings[style.uses_tools]

    def agent(self, style: Style, tools: Sequence[BaseTool]) -> ResearchAgent:
        """It holds only the tools' definitions, which are the same in every conversation."""
        with self._lock:
            if style not in self._agents:
                self._agents[style] = ResearchAgent.build(
                    style, self.model, tools, self._settings.instructions, self._prompt
                )
            return self._agents[style]
