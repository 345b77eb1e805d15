"""The checks behind `doctor`: what works with these settings, and how to fix what does not."""

from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any, Literal

from langchain_core.messages import AIMessage
from langchain_core.runnables import Runnable

from research_assistant import waiting
from research_assistant.agents.styles.registry import find_style
from research_assistant.deadline import Deadline
from research_assistant.errors import (
    MissingExtraError,
    ResearchAssistantError,
    StyleError,
    import_extra,
)
from research_assistant.events import Listener
from research_assistant.models.choose import find_local_spec
from research_assistant.models.embedded.machine import explain_idle_gpu
from research_assistant.models.embedded.weights import find_cached_weights
from research_assistant.models.failures import ContextOverflow, ServerFailure, call_with_retries
from research_assistant.models.model import Model
from research_assistant.network import guard_tracing, is_loopback
from research_assistant.runtime.resources import Resources
from research_assistant.settings import Settings
from research_assistant.tools.python.confinement import check_platform, find_confinement
from research_assistant.tools.python.fonts import find_font
from research_assistant.tools.python.interpreter import ANALYSIS
from research_assistant.tools.python.pandorabox import PandoraBox
from research_assistant.waiting import Expired

State = Literal["ok", "warning", "problem"]
Result = tuple[State, str]

_MODEL_SECONDS = 20.0
_LOADING_SECONDS = 120.0
"""A server on this machine may have to load its model first."""
_PROBE = "Call ping with the text hi."
_PING = {
    "name": "ping",
    "description": "Pings.",
    "parameters": {
        "type": "object",
        "properties": {"text": {"type": "string"}},
        "required": ["text"],
    },
}


@dataclass(frozen=True)
class Diagnosis:
    """The outcome of checking one part, such as the model or the database."""

    part: str
    state: State
    detail: str


def diagnose(settings: Settings, listener: Listener) -> Iterator[Diagnosis]:
    """Try each part for real. Nothing is downloaded."""
    for part, check in _CHECKS.items():
        try:
            untraced = guard_tracing(settings.offline, settings.allow_hosts)
            with untraced, closing(Resources(listener)) as resources:
                result = check(settings, resources)
        except ResearchAssistantError as error:
            result = "problem", str(error)
        if result:
            yield Diagnosis(part, *result)


def _check_model(settings: Settings, resources: Resources) -> Result:
    if (spec := find_local_spec(settings, resources.environment)) is not None:
        import_extra("xllamacpp", "local")
        if find_cached_weights(spec) is None:
            return "warning", "The embedded model is not here yet. The first question downloads it."
    model = resources.model(settings)
    local = is_loopback(model.url or "") or hasattr(model.chat, "num_ctx")
    seconds = min(settings.timeout, _LOADING_SECONDS if local else _MODEL_SECONDS)
    style = find_style(settings.style, model).name
    try:
        return _check_styles(model, style, settings.timeout if model.embedded else seconds)
    except (ServerFailure, ContextOverflow, Expired) as error:
        return "problem", f"`{model.name}` gave no reply. Check `base_url` and the server. {error}"


def _check_gpu(settings: Settings, resources: Resources) -> Result | None:
    """Warn if the embedded model leaves a GPU idle. Otherwise there is nothing to say."""
    with suppress(MissingExtraError):  # The model's check names it.
        is_embedded = find_local_spec(settings, resources.environment) is not None
        if is_embedded and (advice := explain_idle_gpu()):
            return "warning", advice
    return None


def _check_styles(model: Model, wanted: str, seconds: float) -> Result:
    """Find which styles work, by asking for one tool call. Text styles need only a reply."""
    demand: dict[str, Any] = {"tool_choice": "required"} if model.speaks_openai else {}
    try:
        chat = model.chat.bind_tools([{"type": "function", "function": _PING}], **demand)
        called = bool(_probe(chat, model, seconds, "tool_calls").tool_calls)
    except (StyleError, NotImplementedError):
        _probe(model.chat, model, seconds, "text")
        able, said = [], "replies, but has no native tool calls"
    else:
        if not called:
            advice = 'If it answers without its tools, use style="json" or style="react".'
            return "ok", f"{model.name} replies, but made no tool call when asked for one. {advice}"
        legacy = model.embedded or _can_call_functions(model, seconds)
        able, said = ["tools", "functions"] if legacy else ["tools"], "replies, and called a tool"
    styles = ", ".join([*able, "react", "json", "code", "plan", "direct"])
    detail = f"{model.name} {said}. Styles: {styles}."
    if wanted in ("tools", "functions") and wanted not in able:
        return "problem", f"{detail} Set `style` to one of these, in place of `{wanted}`."
    return "ok", detail


def _can_call_functions(model: Model, seconds: float) -> bool:
    try:
        reply = _probe(model.chat.bind(functions=[_PING]), model, seconds, "function_call")
    except (StyleError, ServerFailure, Expired):
        return False
    return bool(reply.tool_calls or reply.additional_kwargs.get("function_call"))


def _probe(chat: Runnable[Any, Any], model: Model, seconds: float, channel: str) -> AIMessage:
    deadline = Deadline(seconds)

    def request() -> AIMessage:
        return waiting.finish(waiting.start(lambda: chat.invoke(_PROBE), deadline), deadline)

    return call_with_retries(request, model, deadline, channel)


def _database(settings: Settings, resources: Resources) -> Result:
    database = resources.database(settings)
    if database is None:
        return "warning", "None. Pass `database`, or put a SQLite or DuckDB file in the workspace."
    files = f" Files: {count}." if (count := len(database.list_files())) > 1 else ""
    detail = f"{database.dialect}, read-only.{files} Tables: {len(database.list_tables())}."
    caution = database.caution()
    return ("warning", f"{detail} {caution}") if caution else ("ok", detail)


def _check_confinement(settings: Settings, resources: Resources) -> Result:
    sandbox = resources.sandbox(settings)
    if isinstance(sandbox, PandoraBox):
        sandbox.close_kernel(sandbox.call("create", _MODEL_SECONDS)["kernel_id"])
        return "warning", "PandoraBox works, but confines nothing: code can do all that it can."
    check_platform()
    if sandbox == "none":
        return "warning", 'With sandbox="none", the model\'s Python can do all that you can.'
    confinement = find_confinement()
    return "ok", f"{confinement.name}: {confinement.enforces}"


def _check_packages(settings: Settings, resources: Resources) -> Result:
    python = resources.interpreter(settings)
    has = f"{python.executable} has {python.useful_packages}."
    if all(map(python.has, ANALYSIS)) or settings.python:
        return "ok", has
    return "warning", f'{has} For statistics and models, run: pip install ".[analysis]"'


def _search(settings: Settings, resources: Resources) -> Result:
    searcher = resources.searcher(settings)
    if not searcher.names:
        fix = searcher.left_out or "Pass `workspace` a folder."
        return "warning", f"Nothing to search. {fix}"
    gaps = [*searcher.find("research", 1).gaps, *filter(None, [searcher.left_out])]
    names = ", ".join(searcher.names)
    return ("warning", f"{names}: {' '.join(gaps)}") if gaps else ("ok", f"{names}.")


def _check_fonts(settings: Settings, resources: Resources) -> Result:
    if font := find_font():
        return "ok", f"Figures can show Chinese, in {font.family}."
    return "warning", "Figures cannot show Chinese. Install a CJK font, such as Noto Sans CJK."


_CHECKS: dict[str, Callable[[Settings, Resources], Result | None]] = {
    "model": _check_model,
    "gpu": _check_gpu,
    "database": _database,
    "confinement": _check_confinement,
    "python": _check_packages,
    "search": _search,
    "fonts": _check_fonts,
}
