import pytest

from research_assistant.testing import ScriptedChatModel

OTTERS = """# Otter numbers on the river Tay

## Abstract
We surveyed otters along the Tay, and found that their numbers have doubled since the mill closed.

## Methods
Volunteers walked 84 km of river bank in the spring. Each stretch was walked twice.

## Funding
The Riverbank Trust paid for the survey.

## Conclusion
Clean water brings otters back.
"""
MOSSES = """# Mosses of chalk grassland

## Abstract
We mapped mosses on the South Downs, and found them richest on northern slopes.

## Methods
We laid out 36 plots. The plot size was 4 square metres.
"""
VISITS = "clinic,smoker,waitMinutes\nLeith,yes,10\nLeith,no,20\nPerth,no,60\n"


@pytest.fixture
def guided(make, sample):
    """Makes a guided assistant on a mixed folder, whose model gives these replies."""
    for name, text in {"otters.md": OTTERS, "mosses.md": MOSSES, "visits.csv": VISITS}.items():
        (sample / name).write_text(text, encoding="utf-8")

    def make_guided(*replies, **settings):
        model = ScriptedChatModel(replies=list(replies))
        return make(model=model, **{"guidance": "on"} | settings), model

    return make_guided
