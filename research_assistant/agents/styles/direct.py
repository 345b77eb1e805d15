"""No tools: the baseline of a comparison."""

from research_assistant.agents.reading.values import Reading
from research_assistant.agents.styles.plain import PlainStyle


class DirectStyle(PlainStyle):
    name = "direct"
    uses_tools = False

    def read(self, text: str) -> Reading:
        return Reading(answer=text.strip())
