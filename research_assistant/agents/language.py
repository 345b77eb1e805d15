"""The language of a question, and the few sentences that a guide writes itself in it."""

import re
from dataclasses import dataclass

_CHINESE = re.compile(r"[\u4e00-\u9fff]")
_WORD = re.compile(r"[^\W\d_\u4e00-\u9fff]+")


@dataclass(frozen=True, kw_only=True)
class Language:
    name: str
    reminder: str
    """Asks for a reply in this language. A small model otherwise follows its examples."""
    not_found: str
    not_found_part: str
    looked_in: str
    failed: str
    no_rows: str
    unconfirmed: str
    from_memory: str
    left_out: str
    unknown_names: str
    result: str
    all_rows: str
    matching: str
    none_matching: str
    only_some: str

    def remind(self, text: str) -> str:
        return f"{text}\n\n{self.reminder}" if self.reminder else text


ENGLISH = Language(
    name="english",
    reminder="",
    not_found="I could not find the answer.",
    not_found_part="I could not find the answer to: {}",
    looked_in="I looked in: {}.",
    failed="I could not write a query or code that runs.",
    no_rows="No rows match the query that I wrote.",
    unconfirmed="This may be wrong: I could not get the same result in a second way.",
    from_memory="I could not find this in your documents, so it is from general knowledge.",
    left_out="I left out figures that I could not find in the sources.",
    unknown_names="This may be wrong: what I read does not mention {}.",
    result="The result is:",
    all_rows="All the rows that the query gave:",
    matching="Going by their abstracts, these match:",
    none_matching="Going by their abstracts, I could not find one that matches.",
    only_some="I read only the likeliest, so there may be others.",
)
CHINESE = Language(
    name="chinese",
    reminder="请用中文回答。",
    not_found="没有找到答案。",
    not_found_part="没有找到这部分的答案：{}",
    looked_in="查找范围：{}。",
    failed="没能写出可以运行的查询或代码。",
    no_rows="所写的查询没有匹配的行。",
    unconfirmed="这个结果可能有误：换一种算法，没能得到相同的结果。",
    from_memory="文献中没有找到，以下是一般知识。",
    left_out="有些数字在来源中找不到，已略去。",
    unknown_names="这可能有误：所读的段落里没有出现 {}。",
    result="结果如下：",
    all_rows="查询得到的全部结果：",
    matching="根据摘要，符合的有：",
    none_matching="根据摘要，没有找到符合的文献。",
    only_some="只读了最相关的几篇，可能还有其他的。",
)


def detect_language(question: str) -> Language:
    return CHINESE if len(_CHINESE.findall(question)) > len(_WORD.findall(question)) else ENGLISH
