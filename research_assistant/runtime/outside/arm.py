"""An arm whose agent is the user's own: a `Runnable` or a function."""

import asyncio
import inspect
import json
import math
import re
import secrets
import threading
import time
from collections.abc import Awaitable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from langchain_classic.chains.base import Chain
from langchain_core.language_models import BaseLanguageModel
from langchain_core.runnables import Runnable, RunnableConfig
from pydantic import SecretStr

from research_assistant import waiting
from research_assistant.agents.conversation import Conversation
from research_assistant.agents.output import OutputType
from research_assistant.agents.recording.file import Recorder, Recording, RunKey
from research_assistant.deadline import Deadline
from research_assistant.errors import SettingsError
from research_assistant.network import guard_tracing
from research_assistant.redaction import redact_all
from research_assistant.results import UNSEEN, Answer, Status, Usage, format_now
from research_assistant.runtime.arm import ArmSettings
from research_assistant.runtime.outside.inputs import correct_input, find_end, forget, make_input
from research_assistant.runtime.outside.observer import Halt, Observer, watching
from research_assistant.runtime.outside.parts import is_async_only, list_parts
from research_assistant.runtime.outside.replies import read_reply
from research_assistant.runtime.resources import Resources
from research_assistant.runtime.session import Session
from research_assistant.store import codec
from research_assistant.store.private import mark_private
from research_assistant.tools.base import ResearchTool, find_stand_in

_LIMIT_ERRORS = {"GraphRecursionError", "ModelCallLimitExceededError", "ToolCallLimitExceededError"}
_NEEDS_ASYNC = re.compile(r"ainvoke|\ba?sync(hronous(ly)?)?\b", re.IGNORECASE)


class OutsideArm:
    """Asks the agent each question alone, within the study's time and cost."""

    def __init__(self, given: ArmSettings, resources: Resources) -> None:
        self._given, self._agent, self._settings = given, given.agent, given.settings
        self._resources = resources
        models = [part for part in list_parts(given.agent) if isinstance(part, BaseLanguageModel)]
        keys = (
            key for model in models for key in vars(model).values() if isinstance(key, SecretStr)
        )
        self._secrets = (
            *resources.secrets(settings := given.settings),
            *(key.get_secret_value() for key in keys),
        )
        is_runnable = isinstance(self._agent, Runnable)
        self.style = f"{'agent' if is_runnable else 'function'} {given.version}".strip()
        self._is_async = is_runnable and is_async_only(self._agent)
        self._has_model = is_runnable and bool(models)
        self._file: Recorder | Recording | None = None
        if settings.record:
            self._file = Recorder(settings.record)
            mark_private(settings.home, settings.record)
        elif path := settings.replay:
            self._file = resources.open_once(partial(Recording, path), "replay", path)

    def answer(
        self, question: str, output: OutputType | None, outputs: Path, **place: Any
    ) -> Answer:
        """The finished run, which is what a recording holds. `place` is where in a study it is."""
        key = RunKey(model=self._given.name, style=self.style, question=question, **place)
        home = self._settings.home
        if isinstance(self._file, Recording):
            answer = codec.decode(json.dumps(self._file.read_line(key)["answer"]), home)
            return read_reply(answer, question, output, None, ())
        try:
            with self._lend_tools(outputs):
                answer = self._run(question, output)
        except SettingsError as error:
            raise SettingsError(f"In the arm `{self._given.name}`: {error}") from None
        if self._file:
            self._file.add(key, {"answer": json.loads(codec.encode(answer, home))}, self._secrets)
        return answer

    @contextmanager
    def _lend_tools(self, outputs: Path) -> Iterator[None]:
        """Inside the block, an assistant's tools are fresh ones, as they are for our own arms."""
        sessions: dict[int, Session] = {}
        resources, lock = self._resources, threading.Lock()

        def find(tool: ResearchTool) -> ResearchTool:
            owner = tool.context.owner
            with lock:
                if id(owner) not in sessions:
                    arm = resources.open_once(partial(owner.reopen, resources), "lent", owner)
                    session = Session(arm, Conversation(), outputs)
                    sessions[id(owner)] = stack.enter_context(closing(session))
            own = sessions[id(owner)].tools.get(tool.name)
            return own if own and type(own) is type(tool) else tool

        with ExitStack() as stack:
            stack.callback(find_stand_in.reset, find_stand_in.set(find))
            yield

    def _run(self, question: str, output: OutputType | None, given: Any = None) -> Answer:
        agent, settings, started = self._agent, self._settings, time.monotonic()
        # A model has to be told the type, as ours is. A function may look the question up.
        asked = f"{question}\n\n{output.instruction}" if output and self._has_model else question
        is_runnable = isinstance(agent, Runnable)
        given = given or (make_input(agent, asked) if is_runnable else asked)
        deadline = Deadline.current().within(settings.timeout)
        observer = Observer(deadline, settings)
        try:
            reply = waiting.finish(
                waiting.start(partial(self._ask, given, observer), deadline), deadline
            )
        except (Exception, Halt) as error:
            if deadline.cancelled:
                raise waiting.Expired from None
            if not (self._is_async or deadline.expired) and self._asks_for_async(error):
                self._is_async = True
                return self._run(question, output, given)
            if (
                is_runnable
                and not observer.has_seen
                and (new := correct_input(given, asked, error))
            ):
                return self._run(question, output, new)
            status, cause = self._explain(error, deadline, observer)
            answer = Answer(question=question, text="", status=status, error=cause)
        else:
            answer = read_reply(reply, question, output, given, _list_output_keys(agent))
        finally:
            deadline.cancel()
        if settings.max_cost and observer.lacks_price:
            raise SettingsError(
                f"`max_cost` cannot be kept: the price of `{observer.model}` is not known, or its "
                "server counts no tokens. Give `prices`, or leave `max_cost` out."
            )
        return self._add_observations(answer, observer, time.monotonic() - started)

    def _ask(self, given: Any, observer: Observer) -> Any:
        watching.set(observer)
        agent, settings = self._agent, self._settings
        with guard_tracing(settings.offline, settings.allow_hosts):
            if isinstance(agent, Runnable):
                config = RunnableConfig(configurable={"thread_id": secrets.token_hex(8)})
                alone = forget(agent)
                reply = (alone.ainvoke if self._is_async else alone.invoke)(given, config)
            else:
                reply = agent(given)
            return _wait_for(reply) if inspect.isawaitable(reply) else reply

    def _asks_for_async(self, error: BaseException) -> bool:
        is_refusal = isinstance(error, TypeError | NotImplementedError)
        says_so = _NEEDS_ASYNC.search(str(error)) or isinstance(error, NotImplementedError)
        return isinstance(self._agent, Runnable) and is_refusal and bool(says_so)

    def _explain(
        self, error: BaseException, deadline: Deadline, observer: Observer
    ) -> tuple[Status, str]:
        kind = type(error).__name__
        if deadline.expired:
            return "timeout", f"No answer within {self._settings.timeout:g} s. Raise `timeout`."
        if isinstance(error, Halt):
            return "budget", f"The cost reached ${observer.usage.cost or 0:.4g}. Raise `max_cost`."
        return "step_limit" if kind in _LIMIT_ERRORS else "error", f"{kind}: {error}"

    def _add_observations(self, answer: Answer, observer: Observer, seconds: float) -> Answer:
        """What the agent says of its own run stands. The callbacks give the rest."""
        is_ours, usage = bool(answer.finished_at), answer.usage
        if not is_ours and usage == Usage():
            usage = observer.usage
            if usage is UNSEEN and answer.status == "error":  # It leaves the retry's cost known.
                usage = replace(usage, requests=0)
        elif not (is_ours or usage.requests):
            counted = usage.input_tokens or usage.output_tokens
            usage = (
                replace(usage, requests=math.nan) if counted else replace(UNSEEN, cost=usage.cost)
            )
        steps = answer.steps if is_ours else tuple(answer.steps) or observer.steps
        texts = {"text": answer.text, "error": answer.error, "steps": steps}
        return replace(
            answer,
            **redact_all(texts, self._secrets),
            steps_seen=is_ours or bool(steps) or observer.has_seen,
            usage=usage,
            repairs=answer.repairs if is_ours else answer.repairs or math.nan,
            seconds=answer.seconds or seconds,
            finished_at=answer.finished_at or format_now(),
            style=answer.style or self.style,
            model=answer.model or observer.model,
        )


def _list_output_keys(agent: Any) -> list[str]:
    keys = last.output_keys if isinstance(last := find_end(agent, -1), Chain) else ()
    return [key for key in keys if key != "intermediate_steps"]


def _wait_for(reply: Awaitable[Any]) -> Any:
    async def catch() -> tuple[Any, BaseException | None]:
        try:
            return await reply, None
        except (KeyboardInterrupt, SystemExit) as error:  # These would end the shared loop.
            return None, error

    running = asyncio.run_coroutine_threadsafe(catch(), waiting.choose_loop())
    try:
        result, error = waiting.finish(running, Deadline.current())
    finally:
        running.cancel()
    if error:
        raise error
    return result
