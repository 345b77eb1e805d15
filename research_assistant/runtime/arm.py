"""An arm: one named choice of settings, and the model, tools and agents that it stands for."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from research_assistant.agents.agent import ResearchAgent
from research_assistant.agents.briefing import Briefing, read_briefing
from research_assistant.agents.langsmith_tracing import read_tracing_options
from research_assistant.agents.prompt import check_prompt, load_prompt
from research_assistant.agents.prompt_hub import must_fetch
from research_assistant.agents.recording.codec import decode_model, decode_tools
from research_assistant.agents.recording.file import Recorder, Recording, RunKey
from research_assistant.agents.recording.traffic import RecordingSession
from research_assistant.agents.style import Style
from research_assistant.agents.styles.code import CodeStyle
from research_assistant.agents.styles.registry import check_style, find_style
from research_assistant.agents.traffic import EntailmentJudge, Judge, Traffic
from research_assistant.agents.turn import Turn
from research_assistant.deadline import Deadline
from research_assistant.errors import (
    ResearchAssistantError,
    SettingsError,
    StyleError,
    import_extra,
)
from research_assistant.events import Notice
from research_assistant.evidence.meaning import Classify
from research_assistant.library.library import Library
from research_assistant.library.retractions import check_list
from research_assistant.models.choose import find_local_spec, name_of, switch_model
from research_assistant.models.model import Model
from research_assistant.runtime.resources import Resources, check_database_reachable
from research_assistant.settings import OWN_TOOLS, Settings
from research_assistant.store.private import mark_private
from research_assistant.store.threads import get_inputs_folder
from research_assistant.tools.base import ResearchTool, ToolContext, find_stand_in
from research_assistant.tools.extra import ExtraTool, as_tool
from research_assistant.tools.files import FilesTool
from research_assistant.tools.mcp.tool import make_mcp_tools
from research_assistant.tools.python.frames import Frame
from research_assistant.tools.python.pandorabox import PandoraBox
from research_assistant.tools.python.tool import PythonTool
from research_assistant.tools.python.tool_functions import PYTHON
from research_assistant.tools.search.tool import SearchTool
from research_assistant.tools.sql.database import Database
from research_assistant.tools.sql.files import find_databases, write_location
from research_assistant.tools.sql.tool import SqlTool
from research_assistant.tools.web.tool import PageTool
from research_assistant.workspace import Workspace

NAMED = "arm "
"""How the alias of an arm of `compare(arms=…)` starts."""

AGENT_SETTINGS = ("timeout", "max_cost", "prices")
"""The settings that hold for an outside agent."""

_SQL = SqlTool.model_fields["name"].default

_SCHEMA_SECONDS = 60.0
_NOTHING_LIVE = {
    "offline": True,
    "allow_hosts": (),
    "search": None,
    "embeddings": None,
    "sandbox": "auto",
    "python": None,
    "judge": None,
    "mcp": None,
}


@dataclass(frozen=True)
class ArmSettings:
    """An arm's name and settings, as plain values that can be sent to a cluster."""

    name: str
    settings: Settings
    alias: str = ""
    """What stored answers and recordings call its model; empty for the assistant's own."""
    pinned: bool = False
    """Whether the caller said "local", and the settings name what that meant to a stored study."""
    agent: Any = None
    """The user's own `Runnable` or function, which answers in place of our agent."""
    version: str = ""
    """What the user calls this state of their agent."""
    frames: Mapping[str, Frame] | None = None
    """Another assistant's DataFrames, which it has in place of the study's."""

    @property
    def is_named(self) -> bool:
        """Whether it has settings of its own, under a name that the user gave."""
        return self.alias.startswith(NAMED)


class Arm:
    """An arm, ready to use. An assistant has one, and a comparison has several.

    Making it checks the settings. Only the embedded model is left until it is first needed.
    """

    def __init__(self, given: ArmSettings, resources: Resources) -> None:
        settings, environment = given.settings, resources.environment
        check_style(settings.style)
        check_list(settings.retractions)
        self.tracing = read_tracing_options(
            environment,
            resources.listener,
            offline=settings.offline,
            allow_hosts=settings.allow_hosts,
        )
        if settings.replay:  # No tool will run, so nothing that one needs has to be there.
            settings = settings.model_copy(update=_NOTHING_LIVE)
        self.settings, self.resources, self.given = settings, resources, given
        self.frames = resources.frames if given.frames is None else given.frames
        self._agents: dict[tuple[Style, tuple[str, ...]], ResearchAgent] = {}
        self._model: Model | None = None
        self._servers = resources.mcp_servers(settings)
        self.secrets = resources.secrets(settings)
        self._open_recording_file()
        self.workspace = resources.workspace(settings)
        has_sql = not settings.replay and _SQL not in settings.without
        self.database = resources.database(settings) if has_sql else None
        self.searcher = resources.searcher(settings)
        self._sandbox = resources.sandbox(settings)
        self._interpreter = resources.interpreter(settings)
        self._check_sandbox(settings.style)
        self._briefings: dict[bool, Briefing] = {}
        self._extra_tools = [as_tool(tool) for tool in settings.tools]
        self._prompt = None
        out_of_reach = settings.replay and must_fetch(settings.prompt, settings.home)
        if settings.prompt is not None and not out_of_reach:
            self._prompt = load_prompt(settings.prompt, settings.home, environment)
        self._embedded = not settings.replay and find_local_spec(settings, environment) is not None
        if (
            settings.has_judge_model
            and find_local_spec(make_judge_settings(settings), environment) is None
        ):
            self._open_judge()
        if settings.judge == "entailment":
            import_extra("tokenizers", "local")
        if not self._embedded and (style := self.style()) and self._prompt:
            check_prompt(self._prompt, style)

    @property
    def model(self) -> Model:
        if self._model is None:
            model = self.resources.model(self.settings)
            guided = {"on": True, "off": False}.get(self.settings.guidance, model.guided)
            self._model = replace(model, guided=guided, prices=self.settings.prices)
        return self._model

    def with_database(self, location: str) -> "Arm":
        """A copy that has this database alone. `resources` does not keep it, as rows have many."""
        other = copy.copy(self)
        other.settings = self.settings.model_copy(update={"database": location})
        check_database_reachable(other.settings)
        has_sql = _SQL not in self.settings.without
        other.database = Database(location, self.resources.listener) if has_sql else None
        other._agents, other._briefings = {}, {}
        return other

    def choose_judge(self) -> Judge | None:
        """The judge that the `judge` setting means. Its model is loaded when it is first needed."""
        judge = self.settings.judge
        if judge == "entailment" or (judge is None and self._embedded):
            open_once = self.resources.open_once
            return EntailmentJudge(partial(open_once, self._load_entailment, "entailment", judge))
        return None if judge in (None, "off") else self._open_judge

    def _load_entailment(self) -> Classify | None:
        """None if it cannot be had and was not asked for, so that the answer stands without it."""
        from research_assistant.models.entailment import load_entailment

        try:
            return load_entailment(self.resources.listener).classify
        except ResearchAssistantError as error:
            if self.settings.judge:
                raise
            text = f'Sentences are not checked for meaning. {error} Or pass judge="off".'
            self.resources.listener(Notice(text=text))
            return None

    def _open_judge(self) -> Model:
        settings = self.settings
        if settings.judge == "self":
            return self.model
        return replace(self.resources.model(make_judge_settings(settings)), prices=settings.prices)

    def style(self, name: str | None = None) -> Style:
        """The style of that name, or else the arm's own."""
        check_style(name or self.settings.style)
        self._check_sandbox(name or self.settings.style)
        return find_style(name or self.settings.style, self.model)

    def agent(self, style: Style, tools: Sequence[ResearchTool]) -> ResearchAgent:
        """The agent for a style, shared by all the conversations that have the same tools."""
        key = style, tuple(tool.description for tool in tools)
        if key not in self._agents:
            brief = partial(self._read_briefing, style.uses_tools)
            self._agents[key] = ResearchAgent.build(
                style, self.model, tools, self.settings.instructions, self._prompt, brief
            )
        return self._agents[key]

    def get_inputs_folder(self, outputs: Path) -> Path:
        """Where the files go that are handed in to the conversation that writes to `outputs`."""
        top = self.settings.home / "outputs"
        name = outputs.relative_to(top).as_posix() if top in outputs.parents else outputs.name
        return get_inputs_folder(self.settings.home, name)

    def tool_context(self, outputs: Path) -> ToolContext:
        """The surroundings and limits of the tools of a conversation that writes to `outputs`."""
        settings = self.settings
        # The embedded model reads slowly; on any model, a few results have to fit the context.
        embedded = self._embedded or self.model.embedded
        usual_chars = 2200 if embedded else min(8000, self.model.context_tokens // 2)
        return ToolContext(
            workspace=self.workspace,
            outputs=outputs,
            inputs=self.get_inputs_folder(outputs),
            documents=self.resources.documents(settings),
            library=self.resources.library(settings),
            retractions=settings.retractions,
            without=tuple(settings.without),
            timeout=settings.tool_timeout,
            max_chars=settings.max_observation_chars or usual_chars,
            compact=embedded or self.model.guided,
            vision=None if embedded or self.model.guided else self.model.vision,
            offline=settings.offline,
            allow_hosts=tuple(settings.allow_hosts),
            listener=self.resources.listener,
            secrets=self.secrets,
            owner=None if find_stand_in.get() else self,
        )

    def tools(self, context: ToolContext) -> list[ResearchTool]:
        """New tools for one conversation. A tool with nothing to work on is left out."""
        without = self.settings.without
        if isinstance(self._recording, Recording):
            recorded = (each for name, each in self._recording.tools.items() if name not in without)
            return decode_tools(recorded, context)
        tools: list[ResearchTool] = []
        resources, uploads = self.resources, context.uploads
        if self.searcher.names or uploads:
            shared = self.settings.home, resources.listener, context.documents
            library = (
                Library(uploads, *shared, retractions=context.retractions) if uploads else None
            )
            tools.append(SearchTool(context=context, searcher=self.searcher, uploads=library))
        if (
            database := self._add_databases(uploads)
            if uploads and _SQL not in without
            else self.database
        ):
            tools.append(SqlTool(context=context, database=database))
        tools.append(FilesTool(context=context))
        if self.workspace or uploads or context.allow_hosts or not context.offline:
            tools.append(PageTool(context=context))
        tools.append(
            PythonTool(
                context=context,
                sandbox=self._sandbox,
                interpreter=self._interpreter,
                frames=self.frames,
                places=resources.kernel_slots,
                others=tools,
            )
        )
        tools[:] = [tool for tool in tools if tool.name not in without]  # Python shares the list.
        for added in self.make_added_tools(context):
            if any(tool.name == added.name for tool in tools):
                raise SettingsError(
                    f"Two tools are called `{added.name}`. Rename the one in `tools`."
                )
            tools.append(added)
        return tools

    def make_added_tools(self, context: ToolContext) -> list[ResearchTool]:
        """The user's own tools, and those of MCP servers."""
        tools = [ExtraTool.wrap(each, context) for each in self._extra_tools]
        # A built-in tool that is left out now may come with a file that is handed in.
        taken = {*OWN_TOOLS, *(tool.name for tool in tools)}
        return [*tools, *make_mcp_tools(self._servers, taken, context)]

    def reopen(self, resources: Resources) -> "Arm":
        """The same arm on a study's resources, which keep the expected answers from its tools."""
        settings = self.settings.model_copy(update={"record": None})
        return Arm(replace(self.given, settings=settings, frames=dict(self.frames)), resources)

    def open_recording(self, outputs: Path, **place: Any) -> Callable[[Turn], Traffic] | None:
        """What records or replays a conversation's turns. `place` says where in a study it is."""
        if self._recording is None:
            return None
        return RecordingSession(
            file=self._recording,
            key=RunKey(model=self._recorded_as, **place),
            own_model=not self.given.alias,
            outputs=outputs,
            secrets=self.secrets,
        ).open_traffic

    def _add_databases(self, uploads: Workspace) -> Database | None:
        """The arm's database, with those that were handed in."""
        resources, own = self.resources, self.database
        if not (handed_in := find_databases(uploads, resources.listener)):
            return own
        files = resources.find_databases(self.settings)
        if own and self.settings.database:
            files = {f"{path.parent.name}/{path.name}": path for path in own.list_files().values()}
        if own and not files:
            names = ", ".join(f"`{name}`" for name in handed_in)
            unused = f"The SQL tool keeps its server's database, and does not query {names}."
            resources.listener(Notice(f"{unused} To query files, leave `database` out."))
            return own
        return resources.open_database(write_location(files | handed_in))

    def _check_sandbox(self, style: str) -> None:
        if style == CodeStyle.name and PYTHON in self.settings.without:
            raise StyleError(
                f"The style `code` works by `{PYTHON}`, which `without` leaves out. Use another "
                "style, or keep that tool."
            )
        if style == CodeStyle.name and isinstance(self._sandbox, PandoraBox):
            raise StyleError(
                "The style `code` cannot run on PandoraBox, whose kernel has no way to call the "
                'other tools. Use another style, or sandbox="auto".'
            )

    def _open_recording_file(self) -> None:
        settings, resources = self.settings, self.resources
        named = settings.model or resources.environment.get("MODEL_NAME")
        named = "local" if self.given.pinned else named
        alias = self.given.alias or (named and name_of(named))
        self._recorded_as = alias or "local"
        self._recording: Recorder | Recording | None = None
        if settings.record:
            self._recording = Recorder(settings.record)
            mark_private(settings.home, settings.record)
        elif path := settings.replay:
            self._recording = recording = resources.open_once(
                lambda: Recording(path), "replay", path
            )
            found = recording.model(alias, own=not self.given.alias)
            if alias and alias not in (found["alias"], found["name"]):
                resources.listener(Notice(f"Replaying `{found['name']}`, and not `{alias}`."))
            self._model, self._recorded_as = decode_model(found), found["alias"]

    def _read_briefing(self, uses_tools: bool) -> Briefing:
        """Read afresh for each question, but once in a study, so that all are told the same."""
        resources, model = self.resources, self.model
        frames = {} if PYTHON in self.settings.without else self.frames
        known = (self.workspace, self.database, frames)
        plain = model.guided  # It would copy types and sample values into its queries.
        material = known if uses_tools else (None, None, {})
        read = partial(read_briefing, *material, model.context_tokens, resources.study_date, plain)
        if resources.study_date is None:
            if (briefing := read()).problem:
                resources.listener(Notice(briefing.problem))
            return briefing
        if uses_tools not in self._briefings:
            self._briefings.setdefault(uses_tools, _wait_for_schema(read))
        return self._briefings[uses_tools]


def make_judge_settings(settings: Settings) -> Settings:
    """The settings whose model is the judge. Options and context describe the assistant's own."""
    if not settings.has_judge_model:
        return settings
    return switch_model(settings, settings.judge, model_options={}, context_tokens=None)


def _wait_for_schema(read: Callable[[], Briefing]) -> Briefing:
    """Wait for a schema that cannot be read now. Without it, a study's answers are worthless."""
    patience = Deadline.current().within(_SCHEMA_SECONDS)
    while (briefing := read()).problem:
        patience.sleep(0.5)
        if patience.expired:
            raise SettingsError(f"{briefing.problem} Check that nothing is locking it.")
    return briefing
