"""What one conversation has to itself: its tools, its output folder and its executors."""

import secrets
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Self

from research_assistant.agents.briefing import read_briefing
from research_assistant.agents.conversation import Conversation
from research_assistant.agents.deck import Deck
from research_assistant.agents.executor import ResearchExecutor
from research_assistant.agents.styles import check_style, find_style
from research_assistant.engine import Engine
from research_assistant.errors import SettingsError
from research_assistant.resources import Resources
from research_assistant.agents.recording.file import Cue
from research_assistant.store.threads import Thread, folder_name
from research_assistant.tools.base import ResearchTool, ToolContext
from research_assistant.tools.extra import ExtraTool
from research_assistant.tools.files import FilesTool
from research_assistant.tools.python.tool import PythonTool
from research_assistant.tools.recorded import RecordedTool
from research_assistant.tools.search.tool import SearchTool
from research_assistant.tools.sql.tool import SqlTool
from research_assistant.tools.web.tool import PageTool


class Session:
    def __init__(
        self,
        resources: Resources,
        engine: Engine,
        conversation: Conversation,
        outputs: Path,
        cue: Cue,
    ) -> None:
        self.conversation = conversation
        self.tools = {tool.name: tool for tool in _build_tools(resources, engine, outputs)}
        self._resources, self.engine = resources, engine
        self._executors: dict[str, ResearchExecutor] = {}
        self._deck = Deck(
            file=resources.recording or resources.recorder,
            cue=replace(cue, model=engine.alias),
            own_model=engine.own,
            outputs=outputs,
            secrets=resources.secrets,
        )

    @classmethod
    def open(cls, resources: Resources) -> Self:
        """The conversation that the settings name, or a new one."""
        settings = resources.settings
        engine = resources.engine(settings.model)
        if settings.thread is None:
            folder = f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"
            conversation = Conversation()
        else:
            folder = folder_name(settings.thread)
            conversation = Conversation(Thread(resources.store, settings.thread))
        return cls(resources, engine, conversation, settings.home / "outputs" / folder, Cue())

    def executor(self, style_name: str | None = None) -> ResearchExecutor:
        resources, settings = self._resources, self._resources.settings
        check_style(style_name or settings.style)
        model = self.engine.model
        style = find_style(style_name or settings.style, model)
        if style.name not in self._executors:
            tools = list(self.tools.values()) if style.uses_tools else []
            known = (resources.workspace, resources.database, resources.frames)
            material = known if tools else (None, None, {})
            agent = self.engine.agent(style, tools)
            plain = agent.guidance.plain_schema
            read = partial(read_briefing, *material, model, resources.today, plain)
            self._executors[style.name] = ResearchExecutor(
                agent=agent,
                tools=tools,
                memory=self.conversation.memory,
                conversation=self.conversation,
                brief=partial(self.engine.briefing, style, read),
                deck=self._deck,
                listener=resources.listener,
                max_iterations=settings.max_steps,
                max_execution_time=settings.timeout,
                max_cost=settings.max_cost,
                verify=settings.verify,
                instructions=settings.instructions,
                early_stopping_method=settings.on_limit,
            )
        return self._executors[style.name]

    def close(self) -> None:
        for tool in self.tools.values():
            tool.close()


def _build_tools(resources: Resources, engine: Engine, outputs: Path) -> list[ResearchTool]:
    """A tool with nothing to work on is left out."""
    settings = resources.settings
    context = ToolContext(
        workspace=resources.workspace,
        outputs=outputs,
        timeout=settings.tool_timeout,
        max_chars=engine.observation_chars,
        offline=settings.offline,
        allow_hosts=settings.allow_hosts,
        listener=resources.listener,
        secrets=resources.secrets,
    )
    if resources.recording:
        return [RecordedTool.like(each, context) for each in resources.recording.tools.values()]
    tools: list[ResearchTool] = []
    if resources.searcher.names:
        tools.append(SearchTool(context=context, searcher=resources.searcher))
    if resources.database:
        tools.append(SqlTool(context=context, database=resources.database))
    tools.append(FilesTool(context=context))
    if resources.workspace or settings.allow_hosts or not settings.offline:
        tools.append(PageTool(context=context))
    tools.append(
        PythonTool(
            context=context,
            sandbox=resources.sandbox,
            frames=resources.frames,
            places=resources.kernel_places,
        )
    )
    for extra in resources.extra_tools:
        if any(tool.name == extra.name for tool in tools):
            raise SettingsError(f"Two tools are called `{extra.name}`. Rename the one in `tools`.")
        tools.append(ExtraTool.around(extra, context))
    return tools
