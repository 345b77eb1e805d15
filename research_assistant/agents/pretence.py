"""Recognising pretended work: a reply that writes or announces a query or code, and runs none."""

import re
from collections.abc import Iterable

_CODE = r"(?:sql|quer(?:y|ies)|code|script|function|snippet|program|regex|one-liner|command)"
_KIND = (
    r"(?:an?|the|some|this|that|my|your|me|just|only|short|small|simple|quick|full|exact|example"
    r"|sample|python|pandas|numpy|matplotlib|sql\w*|postgres\w*|mysql|r|bash|shell|[\w+]+script)"
)
_ASKS_FOR_CODE = re.compile(
    rf"\b(?:write|draft|generate|rewrite|fix|debug|refactor|(?:give|show)(?: me| us)?|provide"
    rf"|suggest|i (?:need|want))(?: {_KIND}){{0,4}} {_CODE}\b(?! of | and )"
    rf"|\b(?:what|which)(?:'s| is| would be)?(?: the| a)?(?: python| pandas)? {_CODE}\b"
    r"(?: query| statement)? (?:to|that|would|will|can|could|should|d[oi]|for|finds|gives|returns)"
    r"|\bhow (?:do|would|can|could|should|did) (?:i|you|we|one)\b|\bhow to\b"
    r"|\b(?:don['’]t|do not|without|no need to) (?:run|execut)"
    r"|(?:写|给出|给我|生成|提供)[^，。,]{0,40}(?:sql|代码|语句|函数|脚本|程序|正则)"
    r"|(?:怎么|怎样|如何)[^，。,]{0,12}(?:写|用|查询|实现|读取)|不[要用必](?:运行|执行)",
    re.IGNORECASE,
)
_RUN_IT = re.compile(r"\b(?:and|then) (?:run|execute)\b|[并再](?:运行|执行)", re.IGNORECASE)
_ABOUT_CODE = re.compile(
    r"\b(?:explain|examples?|syntax|difference between|what does .{1,200} (?:do|mean))\b"
    r"|\bwhat(?:'s| is) an? |\bhow does .{1,80} work|解释|举例|例子|语法|区别|什么是|什么意思"
    r"|what can you do|\bhelp me with\b|你能做什么|\b(?:implement|pseudocode)",
    re.IGNORECASE | re.DOTALL,
)
_REWORK = re.compile(
    r"\b(?:convert|translate|fix|correct|wrong|why|optimi[sz]e|simplify|improve)\b|改|错|转|优化",
    re.IGNORECASE,
)
_WRITTEN = re.compile(
    r"(?i:```[ \t]*(?:\w*sql\w*|python3?|py)\b)|<code>|```\s*\n[^`]*?\w(?:\(| = )"
    r"|\bSELECT\b[^;]{1,600}?\bFROM\b|(?:^|[`:]) ?select [^.;\n]{0,200}?[*(,_][^;\n]{0,200} from \w"
    r"|(?:^|`)[ \t]*(?:import [a-z]\w*(?:[.,]\w| as |$)|from [\w.]+ import )"
    r"|\bprint\(|\bpd\.\w+\(|\bdf[\[.]['\"a-z]",
    re.MULTILINE,
)
_ANNOUNCED = re.compile(
    r"\b(?:let me|let['’]s|(?:i|we|you)(?:['’]ll|['’]d|['’]m going to| will| would| can| could"
    r"| should| must| need to| have to| am going to))(?: (?:now|first|then|just|need to|have to))*"
    r" (?:query|run(?! into| out)|execute|search|look (?:it |that |this )?up|fetch"
    r"|(?:use|write|check|read|open|load|call|count|calculate|compute|select|filter)\b[^.\n]{0,80}"
    r"\b(?:sql|query|python|pandas|code|script|tool|database|table|file))\b"
    r"|(?:我们?|你|您)(?:将|会|来|先|需要|要|可以)+(?:查询|运行|执行|搜索|检索|读取"
    r"|(?:使用|用|编写|通过)[^。\n]{0,20}(?:sql|python|查询|代码|工具))|让我们?来?(?:查|运行|搜索)",
    re.IGNORECASE,
)
_OFFER = re.compile(r"\b(?:if you|would you like|i can)\b|如果|如需|我可以", re.IGNORECASE)
_READ_CHARS = 4000


def asks_for_code(question: str) -> bool:
    """Whether the question wants a query or code itself, and not what it gives."""
    question = question[:_READ_CHARS]
    return bool(_ASKS_FOR_CODE.search(question)) and not _RUN_IT.search(question)


def asks_about_code(question: str) -> bool:
    """Whether code that was never run can be a fair part of the answer."""
    question = question[:_READ_CHARS]
    reworks = _WRITTEN.search(question) and _REWORK.search(question)
    return asks_for_code(question) or bool(reworks or _ABOUT_CODE.search(question))


def only_pretends(answer: str, tools: Iterable[str]) -> bool:
    """Whether an answer holds a query or code, or says that one is going to be run."""
    answer = answer[:_READ_CHARS]
    if _WRITTEN.search(answer):
        return True
    named = re.compile(rf"\b(?:use|using|call|使用|调用)\W+(?:the\W+)?(?:{'|'.join(tools)})\b")
    return any(
        (_ANNOUNCED.search(sentence) or named.search(sentence)) and not _OFFER.search(sentence)
        for sentence in re.split(r"(?<=[.!?])\s|[。！？\n]", answer)
    )
