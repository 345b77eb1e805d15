"""The prompt that a pipeline starts with: ours, or the user's own, checked against the style."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from langchain_core.messages import BaseMessage, get_buffer_string
from langchain_core.prompts import (
    ChatPromptTemplate,
    HumanMessagePromptTemplate,
    MessagesPlaceholder,
    PromptTemplate,
)

from research_assistant.agents.examples import write_opening
from research_assistant.agents.prompt_hub import pull_prompt
from research_assistant.agents.reading.toolbox import Toolbox
from research_assistant.agents.style import Style
from research_assistant.errors import SettingsError
from research_assistant.models.model import Model
from research_assistant.prompts.loading import read_prompt

_SYSTEM = ("system", "{system}\n\n{context}")
_PER_STEP = {"input", "chat_history", "agent_scratchpad"}
_SUPPLIED = {*_PER_STEP, "context", "tools", "tool_names", "instructions"}


def build_prompt(
    style: Style,
    model: Model,
    toolbox: Toolbox,
    instructions: str,
    custom: ChatPromptTemplate | None,
) -> ChatPromptTemplate:
    """A style's prompt. What never changes comes first, so that a server can keep it cached."""
    if custom is not None:
        return _complete(custom, style, toolbox, instructions)
    # A guided model is not asked to cite, as it would make the numbers up.
    parts = [
        read_prompt("system" if style.uses_tools else "direct"),
        read_prompt("citing") if style.uses_tools and not model.guided else "",
        style.write_instructions(toolbox),
        instructions,
    ]
    template = ChatPromptTemplate(
        [
            *(write_opening(style, toolbox) if model.guided else [_SYSTEM]),
            MessagesPlaceholder("chat_history", optional=True),
            ("human", "{input}"),
            MessagesPlaceholder("agent_scratchpad", optional=True),
        ]
    )
    unfilled = {name: "" for name in ("context", "today") if name in template.input_variables}
    return template.partial(system="\n\n".join(filter(None, parts)), **unfilled)


def load_prompt(given: Any, home: Path, environment: Mapping[str, str]) -> ChatPromptTemplate:
    """The `prompt` setting as a chat prompt."""
    if isinstance(given, str) and given.startswith("hub:"):
        pulled = pull_prompt(given.removeprefix("hub:"), home, environment)
        # A published prompt cannot know that the schema and the date come in `context`.
        return (
            pulled if "context" in _list_variables(pulled) else _prepend_variable("context", pulled)
        )
    if isinstance(given, str):
        try:
            given = PromptTemplate.from_template(given)
        except ValueError as error:
            raise SettingsError(
                f"`prompt` is no template: {error}. Write a brace as {{{{."
            ) from None
    if isinstance(given, PromptTemplate):
        return ChatPromptTemplate([HumanMessagePromptTemplate(prompt=given)])
    if isinstance(given, ChatPromptTemplate):
        return given
    raise SettingsError(
        f'`prompt` is a {type(given).__name__}. Pass a template, its text, or "hub:owner/name".'
    )


def check_prompt(prompt: ChatPromptTemplate, style: Style) -> None:
    """Refuse a prompt that lacks a variable which the style needs, or has one too many."""
    if unknown := sorted(set(prompt.input_variables) - _SUPPLIED):
        raise SettingsError(
            f"`prompt` has the variable {{{unknown[0]}}}, which nothing fills. It may use: "
            f"{', '.join(sorted(_SUPPLIED))}. Write a literal brace twice."
        )
    needed = ["input"]
    if style.uses_tools:
        needed += ["agent_scratchpad", "tools"] if style.channel == "text" else ["agent_scratchpad"]
    if missing := [name for name in needed if name not in _list_variables(prompt)]:
        raise SettingsError(
            f"`prompt` lacks {' and '.join(f'{{{name}}}' for name in missing)}, which the style "
            f"`{style.name}` needs. To add to the usual prompt, use `instructions` instead."
        )
    if style.channel != "text" and "agent_scratchpad" not in _list_placeholders(prompt):
        raise SettingsError(
            f'The style `{style.name}` needs MessagesPlaceholder("agent_scratchpad") in `prompt`, '
            'not text. Add one, or use style="react" or style="json".'
        )


def _complete(
    prompt: ChatPromptTemplate, style: Style, toolbox: Toolbox, instructions: str
) -> ChatPromptTemplate:
    """The prompt with its fixed variables filled, and a place for the history if it had none."""
    check_prompt(prompt, style)
    if instructions and "instructions" not in _list_variables(prompt):
        prompt = _prepend_variable("instructions", prompt)
    if "chat_history" not in _list_variables(prompt):
        asks = [getattr(message, "input_variables", ()) for message in prompt.messages]
        place = next(index for index, names in enumerate(asks) if "input" in names)
        prompt = _insert(prompt, place, MessagesPlaceholder("chat_history", optional=True))
    fixed = {
        "tools": toolbox.describe(),
        "tool_names": ", ".join(toolbox.definitions),
        "instructions": instructions,
    }
    fixed |= prompt.partial_variables
    if instructions and (preset := prompt.partial_variables.get("instructions")):
        fixed["instructions"] = f"{preset() if callable(preset) else preset}\n\n{instructions}"
    elif instructions:
        fixed["instructions"] = instructions
    return prompt.partial(**{"context": ""} | fixed)


def find_text_variables(prompt: ChatPromptTemplate) -> frozenset[str]:
    """Which of the history and the scratchpad this prompt wants as text, not as messages."""
    return frozenset({"chat_history", "agent_scratchpad"} - _list_placeholders(prompt))


def write_as_text(name: str, messages: list[BaseMessage]) -> str:
    if name == "chat_history":
        return get_buffer_string(messages)
    return "".join(f"{message.text}\n" for message in messages)


def _list_variables(prompt: ChatPromptTemplate) -> set[str]:
    return {*prompt.input_variables, *prompt.optional_variables, *prompt.partial_variables}


def _list_placeholders(prompt: ChatPromptTemplate) -> set[str]:
    return {m.variable_name for m in prompt.messages if isinstance(m, MessagesPlaceholder)}


def _prepend_variable(variable: str, prompt: ChatPromptTemplate) -> ChatPromptTemplate:
    return _insert(prompt, 0, ("system", f"{{{variable}}}"))


def _insert(prompt: ChatPromptTemplate, place: int, message: Any) -> ChatPromptTemplate:
    messages = [*prompt.messages[:place], message, *prompt.messages[place:]]
    return ChatPromptTemplate(messages).partial(**prompt.partial_variables)
