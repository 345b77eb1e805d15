"""Which tools a small model may start with.

Such a model writes a fair call once the tool is chosen, but given a schema it sends nearly every
question to SQL. What the question mentions is a better guide than its own choice.
"""

import re
from collections.abc import Collection, Sequence

from research_assistant.agents.briefing import Briefing
from research_assistant.agents.guidance.quantities import left_out
from research_assistant.agents.guidance.tables import stems
from research_assistant.agents.pretence import asks_for_code
from research_assistant.evidence.numerals import find_numerals
from research_assistant.results import Step
from research_assistant.tools.python.functions import PYTHON
from research_assistant.tools.sql.tool import WRONG_VALUE

_SEARCH, _SQL, _FILES = "search_academic", "query_sqlite", "manage_files"
_PAGE = "fetch_web_page"
_UNLIKELY, _POSSIBLE, _ASKED_FOR, _POINTED_AT = range(4)

_ADDRESS = re.compile(r"https?://\S+|[\w/-]{1,200}\.[a-z][a-z0-9]{1,4}\b", re.IGNORECASE)
_OPENS = {
    _PAGE: r"^https?://|\.html?$",
    _FILES: r"^(?!https?://).*\.(md|txt|pdf|docx|pptx|jsonl?|ipynb|tex|bib|xml|log)$",
    # Given the chance, it reads a table's first rows and takes their mean for the whole.
    PYTHON: r"^(?!https?://).*\.([ct]sv|xls[xm]?|ods|parquet)$",
    _SQL: r"\.(db|sqlite3?)$",
}
_CUES = {
    _SEARCH: r"search|notes?|documents?|literature|搜索|检索|笔记|文献",
    _SQL: r"database|sql|数据库",
    _FILES: r"files?|folders?|文件",
    _PAGE: r"web ?page|website|网页",
    PYTHON: r"python|plot|chart|画",
}
_SMALL_TALK = re.compile(
    r"(\W*(hi|hello|hey|good \w+|thanks|thank you|a lot|very much|ok|okay|bye|there|how are you"
    r"|who are you|what can you do|你好|您好|谢谢你?|好的|再见|你是谁|你能做什么)(?![a-z]))+\W*",
    re.IGNORECASE,
)
_REWORDING = re.compile(
    r"\W*((please|now|can you|could you) )*(translate|rephrase|reword|shorten|proofread|say)\b"
    r"|请?(把.{0,200})?(翻译|改写|润色)",
    re.IGNORECASE,
)
_TRIES = 3


def shortlist(
    question: str, briefing: Briefing, tools: Collection[str], steps: Sequence[Step]
) -> list[str]:
    """The tools of which the next reply must call one; none once it may answer instead."""
    if len(steps) == 1 and steps[0].tool == _SQL and WRONG_VALUE in steps[0].observation:
        return [_SQL]
    if len(steps) == 1 and left_out(question, steps[0]):
        return [PYTHON]
    if len(steps) >= _TRIES or any(not step.failed for step in steps):
        return []
    failures = [step.tool for step in steps]
    offered = [tool for tool in tools if failures.count(tool) < 2]
    if PYTHON in tools and _rank(PYTHON, question, briefing) == _POINTED_AT:
        offered = list(dict.fromkeys([*offered, PYTHON]))
    ranks = {tool: _rank(tool, question, briefing) for tool in offered if tool in _CUES}
    best = max(ranks.values(), default=_UNLIKELY)
    if best == _UNLIKELY and steps:
        return []
    if best < _POINTED_AT and _needs_no_tool(question):
        return []
    return [tool for tool in offered if ranks.get(tool, best) == best]


def _needs_no_tool(question: str) -> bool:
    small_talk = _SMALL_TALK.fullmatch(question[:80])
    return bool(small_talk or _REWORDING.match(question) or asks_for_code(question))


def _rank(tool: str, question: str, briefing: Briefing) -> int:
    if tool == PYTHON and set(briefing.frames) & set(re.findall(r"\w+", question, re.ASCII)):
        return _POINTED_AT
    addresses = [*_ADDRESS.findall(question), *briefing.handed_in]
    if tool in _OPENS and any(re.search(_OPENS[tool], name, re.IGNORECASE) for name in addresses):
        return _POINTED_AT
    prose = _ADDRESS.sub(" ", question).lower()
    known = stems(" ".join(table.outline for table in briefing.tables))
    cues = re.findall(rf"(?<![a-z])(?:{_CUES[tool]})(?![a-z])", prose)
    # In a database that has a table of documents, "documents" asks for no search.
    if any(tool == _SQL or not stems(cue) & known for cue in cues):
        return _ASKED_FOR
    possible = {
        _SEARCH: True,
        _SQL: bool(stems(prose) & known),
        PYTHON: bool(
            find_numerals(prose, words=True)
            or re.search("calculat|comput", prose)
            or stems(prose) & stems(briefing.variables)
        ),
    }
    return _POSSIBLE if possible.get(tool) else _UNLIKELY
