"""The `AgentExecutor` that runs every style: the loop, its limits, and how a question ends."""

import math
from collections.abc import AsyncIterator, Callable, Generator, Iterator
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from langchain_classic.agents import AgentExecutor
from langchain_core.agents import AgentAction, AgentFinish, AgentStep
from langchain_core.callbacks import CallbackManagerForChainRun as Run
from langchain_core.runnables import RunnableConfig
from pydantic import Field, SkipValidation

from research_assistant import waiting
from research_assistant.agents.agent import ResearchAgent, Steps, UnusableReply
from research_assistant.agents.briefing import Briefing, with_files
from research_assistant.agents.calls import run_calls
from research_assistant.agents.conversation import Conversation
from research_assistant.agents.guidance.guide import Guide
from research_assistant.agents.guidance.jobs import Jobs
from research_assistant.agents.output import OutputType
from research_assistant.agents.parser import ReplyAction, ReplyFinish, action_for, first_of
from research_assistant.agents.reading.reader import CUT_OFF
from research_assistant.agents.reading.values import Call, Reading
from research_assistant.agents.tracing import traced
from research_assistant.agents.turn import CUT_OFF_ERROR, Outcome, Stopped, Turn
from research_assistant.agents.validators import OfType, RepairClaims
from research_assistant.deadline import Deadline
from research_assistant.errors import SettingsError
from research_assistant.events import Event, Listener, ignore
from research_assistant.evidence.statements import with_citations
from research_assistant.models.failures import ServerFailure
from research_assistant.results import Answer, Origin, Source, Status
from research_assistant.settings import Verify
from research_assistant.tools.base import ResearchTool, ToolContext, ToolResult
from research_assistant.tools.extra import ExtraTool, as_tool
from research_assistant.tools.sql.tool import SqlTool

_REPEATS = 2
"""After the first repeated call the model is told; after this many it is made to answer."""
_CUT_OFFS = 3

_turns: WeakKeyDictionary[Run, Turn] = WeakKeyDictionary()
"""Each run's turn. LangChain's loop has no place of its own for state that lasts between steps."""


class ResearchExecutor(AgentExecutor):
    """An `AgentExecutor` that also gathers evidence, counts cost and says how a question ended.

    Its output has the text under "output", and the whole `Answer` under "answer".
    """

    agent: ResearchAgent
    handle_parsing_errors: bool | str | Callable[[Any], str] = True
    conversation: Conversation = Field(repr=False)
    tool_context: SkipValidation[ToolContext] = Field(repr=False)
    """The limits for a tool that is added to `tools`."""
    new_turn: Callable[..., Turn] = Field(Turn, repr=False)
    """Makes each question's `Turn`. Recording and replay put their own here."""
    listener: Listener = Field(ignore, repr=False)
    streaming: bool = False
    """Whether the listener gets the answer's tokens as they come."""
    tracing: dict[str, Any] = Field(default_factory=dict, repr=False)
    max_cost: float | None = None
    verify: Verify = "flag"
    instructions: str = Field("", repr=False)
    judge: Callable[[], Any] | None = Field(default=None, repr=False)
    """Gives the `Model` that checks what each cited sentence means."""
    origin: SkipValidation[Origin] = Field(default_factory=Origin, repr=False)
    handed_in: tuple[str, ...] = ()
    """The names of the files that come with the next question."""
    output: SkipValidation[OutputType | None] = Field(default=None, repr=False)
    """The type that its answer must have."""
    given: SkipValidation[tuple[Source, ...]] = Field(default=(), repr=False)
    """Passages that are shown with it."""

    def brief(self) -> Briefing:
        """What the model is told about today, the workspace and the database."""
        return self.agent.brief()

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        with self.conversation.locked(), traced(self.tracing):
            return super().invoke(input, config, **kwargs)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return await waiting.in_thread(lambda: self.invoke(input, config, **kwargs))

    def stream(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Iterator[Any]:
        return waiting.iterate(partial(self._put_chunks, input, config, kwargs))

    def astream(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncIterator[Any]:
        return waiting.aiterate(partial(self._put_chunks, input, config, kwargs))

    def _put_chunks(self, input: Any, config: Any, options: Any, put: Callable[..., None]) -> None:
        with self.conversation.locked(), traced(self.tracing):
            for chunk in super().stream(input, config, **options):
                put(chunk)

    # One question, from the top.

    def _begin(self, inputs: dict[str, Any], run: Run) -> Turn:
        """The turn for a new question."""
        agent, tools = self._agent_and_tools()
        seconds = math.inf if self.max_execution_time is None else self.max_execution_time
        turn = self.new_turn(
            question=inputs["input"],
            agent=agent,
            style=agent.style.start(),
            tools=tools,
            deadline=Deadline.current().within(seconds),
            listener=self.listener,
            streaming=self.streaming,
            add_files=self._add_files if tools else lambda briefing, _: briefing,
            origin=self.origin,
            ledger=self.conversation.ledger,
            output=self.output,
            given=self.given,
            judge=self.judge,
            validators=[
                *([OfType(), OfType()] if self.output else []),
                *([RepairClaims()] if self.verify == "repair" else []),
            ],
        )
        if agent.model.small and tools and not self.given:
            check_budget, steps = partial(self._check_budget, turn), self.max_iterations or math.inf
            jobs = Jobs(turn, self.instructions, run.get_child(), check_budget, steps)
            turn.follow(Guide(jobs, self._with_history(inputs).get("chat_history", ())).moves())
        return turn

    def _with_history(self, inputs: dict[str, Any]) -> dict[str, Any]:
        if not self.memory:
            return inputs
        return inputs | {"chat_history": [inputs[name] for name in self.memory.memory_variables]}

    def _add_files(self, briefing: Briefing, question: str) -> Briefing:
        databases = (tool.database for tool in self.tools if isinstance(tool, SqlTool))
        own = None if briefing.schema else next(databases, None)
        return with_files(briefing, question, self.tool_context, self.handed_in, own)

    def _step(
        self, turn: Turn, inputs: dict[str, Any], steps: Steps, run: Run
    ) -> Generator[AgentAction | AgentStep, None, Answer | None]:
        """Ask the agent once and act on its decision. Returns the answer, if that ends it."""
        if turn.direct_result is not None:
            return self._checked(turn, "answered", turn.direct_result)
        out_of_steps = self._check_limits(turn)
        inputs = self._with_history(inputs)
        try:
            steps = self._prepare_intermediate_steps(steps)
            decision = turn.agent.plan(steps, run.get_child(), **inputs, turn=turn)
        except UnusableReply as error:
            decision = [error.action]
        self._check_ending(turn, first_of(decision).reading, out_of_steps)
        if isinstance(decision, ReplyFinish):
            answer = self._checked(turn, "answered", decision.log)
            if not (objection := self._objection(turn, answer)):
                return answer
            call = Call("", {}, problem=objection)
            decision = [action_for(call, decision.reply, decision.reading, turn.style)]
        else:
            turn.iterations += 1
        for action in decision:
            run.on_agent_action(action, color="green")
            yield action
        results = run_calls(decision, turn, run.get_child(), partial(self._explain, turn))
        for step, action in zip(results, decision, strict=True):
            action.step = step
            if self.verbose:
                run.on_text(step.observation, color="blue", end="\n")
            yield AgentStep(action=action, observation=step.observation)
        return None

    def _check_limits(self, turn: Turn) -> bool:
        """Stop if time, money or steps have run out. True if one last, best answer is wanted."""
        self._check_budget(turn)
        out_of_steps = self.max_iterations is not None and turn.iterations >= self.max_iterations
        if out_of_steps and self.early_stopping_method == "force":
            raise self._step_limit("")
        repeats = sum(step.fault == "loop" for step in turn.steps)
        turn.must_answer = out_of_steps or (repeats >= _REPEATS and turn.steps[-1].fault == "loop")
        return out_of_steps

    def _check_budget(self, turn: Turn) -> None:
        """Stop if time or money has run out."""
        if turn.deadline.expired:
            raise waiting.Expired
        model, cost = turn.agent.model, turn.usage.cost
        if self.max_cost and turn.usage.requests and not model.embedded:
            if cost is None:
                raise SettingsError(
                    f"`max_cost` cannot be kept: the price of `{model.name}` is not known, or "
                    "its server counts no tokens. Limit the run with `max_steps` instead."
                )
            if cost >= self.max_cost:
                raise Stopped("budget", f"The cost reached ${cost:.4g}. Raise `max_cost`.")

    def _check_ending(self, turn: Turn, reading: Reading, out_of_steps: bool) -> None:
        """Stop if this reply was the model's last chance."""
        text, is_answer = reading.answer or "", not (reading.calls or reading.problem)
        if out_of_steps and not (is_answer and turn.draft):
            raise self._step_limit(text)
        if reading.problem == CUT_OFF:
            turn.cut_offs += 1
            if turn.cut_offs >= (2 if text else _CUT_OFFS) or turn.must_answer:
                raise Stopped("cut_off", CUT_OFF_ERROR, text)
        if turn.must_answer and not is_answer:
            error = "The model kept repeating a call, and gave no answer when told to."
            raise Stopped("step_limit", error)

    def _step_limit(self, text: str) -> Stopped:
        error = f"Stopped after {self.max_iterations} steps. Raise `max_steps`."
        return Stopped("step_limit", error, text)

    def _checked(self, turn: Turn, status: Status, text: str, error: str | None = None) -> Answer:
        """The answer, with each of its claims looked up in the sources."""
        if turn.given and text and not (turn.output or turn.agent.guidance.cites):
            text = with_citations(text, turn.sources)
        answer = turn.answer(status, text, error)
        if not answer.text or self.verify == "off":
            return answer
        answer = turn.ledger.checked(answer, f"{turn.briefing.today}\n{self.instructions}")
        return turn.judged(answer, self.max_cost) if turn.judge else answer

    def _objection(self, turn: Turn, answer: Answer) -> str | None:
        """The first validator's objection to an answer. That validator is not asked again."""
        for validator in turn.validators:
            if objection := validator.objection(answer, turn):
                turn.validators.remove(validator)
                turn.draft = answer if validator.keeps_draft else turn.draft
                turn.repairs += 1
                return objection
        return None

    def _explain(self, turn: Turn, action: ReplyAction) -> Outcome:
        """What the model is told of an action that cannot run."""
        call, reading, handler = action.call, action.reading, self.handle_parsing_errors
        told = ToolResult.failure(call.problem)
        if not (reading.calls or reading.problem):
            return Outcome(told, "evidence")
        is_known = call.tool in turn.tools
        if handler is not True and (reading.problem or is_known):
            error = UnusableReply(action)
            if handler is False:
                raise ValueError(
                    f"An output parsing error occurred: {error} To have the model try again, set "
                    "`handle_parsing_errors=True`."
                ) from error
            told = ToolResult(
                note=str(handler(error) if callable(handler) else handler), failed=True
            )
        return Outcome(told, "arguments" if is_known else "format")

    def _finish(self, turn: Turn, answer: Answer, inputs: dict[str, Any]) -> AgentFinish:
        """Save the turn, and tell the listener."""
        answer = self.conversation.with_earlier_steps(turn.finish(answer))
        self.conversation.remember(answer, turn.last_reply)
        memory = self.memory
        if memory and memory is not self.conversation.memory and answer.text:
            key = getattr(memory, "input_key", None) or "input"
            memory.save_context({key: inputs[key]}, {"output": answer.text})
        if turn.streaming and answer.text and turn.withholds(answer.text):
            turn.listener(Event(kind="token", text=answer.text))
        turn.listener(Event(kind="answer", text=answer.text, answer=answer))
        return AgentFinish({"output": answer.text, "answer": answer}, answer.text)

    # What a user may have changed since the executor was made.

    def _agent_and_tools(self) -> tuple[ResearchAgent, dict[str, ResearchTool]]:
        agent, tools, added = self.agent, {}, False
        for tool in self.tools:
            if not isinstance(tool, ResearchTool):
                tool, added = ExtraTool.around(as_tool(tool), self.tool_context), True
            if tool.name in tools:
                raise SettingsError(f"Two tools are called `{tool.name}`. Rename yours.")
            tools[tool.name] = tool
        if tools and not agent.style.uses_tools:
            raise SettingsError(f"The style `{agent.style.name}` takes no `tools`. Use another.")
        if added or tools.keys() != agent.toolbox.definitions.keys():
            agent = agent.with_tools(list(tools.values()))
        return agent, tools

    def _check_fields(self, inputs: dict[str, Any]) -> None:
        handler, trim = self.handle_parsing_errors, self.trim_intermediate_steps
        input_key, output_key = (getattr(self.memory, k, None) for k in ("input_key", "output_key"))
        for usable, field, fix in (
            (isinstance(self.agent, ResearchAgent), "agent", "run others in an AgentExecutor"),
            (self.callback_manager is None, "callback_manager", "set `callbacks` instead"),
            (
                self.early_stopping_method in ("force", "generate"),
                "early_stopping_method",
                'use "force" or "generate"',
            ),
            (
                isinstance(handler, bool | str) or callable(handler),
                "handle_parsing_errors",
                "use a bool, a text or a function",
            ),
            (
                isinstance(trim, int) or callable(trim),
                "trim_intermediate_steps",
                "use a number or a function",
            ),
            (
                (input_key or "input") in inputs and output_key in (None, "output"),
                "memory",
                'give it input_key="input" and output_key="output"',
            ),
        ):
            if not usable:
                raise SettingsError(f"The executor's `{field}` cannot be used: {fix}.")

    # The hooks of LangChain's own loop, which serves `invoke`, `stream` and `iter` alike.

    def _iter_next_step(
        self,
        name_to_tool_map: Any,
        color_mapping: Any,
        inputs: Any,
        intermediate_steps: Any,
        run_manager: Any = None,
    ) -> Iterator[AgentFinish | AgentAction | AgentStep]:
        turn = _turns.get(run_manager) or _turns.setdefault(
            run_manager, self._begin(inputs, run_manager)
        )
        try:
            answer = yield from self._step(turn, inputs, intermediate_steps, run_manager)
        except Stopped as stop:
            answer = self._checked(turn, stop.status, stop.text, stop.error)
        except ServerFailure as failure:
            answer = self._checked(turn, "error", "", str(failure))
        except waiting.Expired as expired:
            if turn.deadline.cancelled:
                raise
            error = (
                f"No answer within {self.max_execution_time or 0:g} s. Raise `timeout`. {expired}"
            )
            answer = self._checked(turn, "timeout", "", error.strip())
        except BaseException:
            turn.deadline.cancel()
            raise
        if answer is not None:
            yield self._finish(turn, answer, inputs)

    def _aiter_next_step(self, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        raise SettingsError("`async for` cannot go over `iter()`. Use `astream`.")

    def _should_continue(self, iterations: int, time_elapsed: float) -> bool:
        return True  # `_check_limits` keeps the limits, and names the one that ended the question.

    def _get_tool_return(self, next_step_output: Any) -> None:
        return None  # `_step` sees to `return_direct`, so that such an answer is checked too.

    def _consume_next_step(self, values: Any) -> Any:
        # The time can run out in the middle of a step.
        finished = isinstance(values[-1], AgentFinish)
        return super()._consume_next_step(values[-1:] if finished else values)

    def prep_inputs(self, inputs: Any) -> dict[str, Any]:
        inputs = inputs if isinstance(inputs, dict) else {"input": inputs}
        question = inputs.get("input")
        if not isinstance(question, str) or not question.strip():
            raise SettingsError(f"The question must be some text, not {question!r}.")
        self._check_fields(inputs)
        return super().prep_inputs(inputs)

    def prep_outputs(
        self, inputs: Any, outputs: dict[str, Any], return_only_outputs: bool = False
    ) -> dict[str, Any]:
        return outputs if return_only_outputs else {**inputs, **outputs}  # `_finish` has saved it.
