"""The first link of every pipeline: a style's prompt."""

from langchain_core.prompts import ChatPromptTemplate, MessagesPlaceholder

from research_assistant.agents.guidance import Guidance
from research_assistant.agents.reading.toolbox import Toolbox
from research_assistant.agents.styles.base import Style
from research_assistant.prompts import read_prompt


def build_prompt(
    style: Style, guidance: Guidance, toolbox: Toolbox, extra: str
) -> ChatPromptTemplate:
    """What never changes comes first, so that a server can keep it cached."""
    parts = [
        read_prompt("system" if style.uses_tools else "direct"),
        read_prompt("citing") if style.uses_tools and guidance.cites else "",
        style.instructions.replace("{tools}", toolbox.describe()),
        extra,
    ]
    template = ChatPromptTemplate(
        [
            *guidance.opening(style, toolbox),
            MessagesPlaceholder("chat_history", optional=True),
            ("human", "{input}"),
            MessagesPlaceholder("agent_scratchpad", optional=True),
        ]
    )
    unfilled = {name: "" for name in ("context", "today") if name in template.input_variables}
    return template.partial(system="\n\n".join(filter(None, parts)), **unfilled)
