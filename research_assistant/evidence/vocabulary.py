"""The words that the checks know by meaning, in English and Chinese."""

import re
from functools import lru_cache

DENIAL, SAME, EFFECT = "<not>", "<same>", "<effect>"
UP, DOWN, BETTER, WORSE, POSITIVE, NEGATIVE = "<up>", "<down>", "<good>", "<bad>", "<pos>", "<neg>"
GROUP, CONTROL, TREATED, PEOPLE = "<group>", "<control>", "<treated>", "<people>"
ENROLLED, WHOLE, SD = "<enrol>", "<all>", "<sd>"
SUBGROUPS = frozenset({CONTROL, TREATED, "<men>", "<women>"})

_PAIRS = ((UP, DOWN), (BETTER, WORSE), (POSITIVE, NEGATIVE))
OPPOSITES = dict(_PAIRS) | {second: first for first, second in _PAIRS}
FINDINGS = frozenset({SAME, EFFECT, *OPPOSITES})
"""The concepts that say how a comparison came out."""

_CONCEPTS = {
    DENIAL: r"no|not|little|hardly|never|neither|none|nobody|nothing|cannot|\w+n['’]t|fail(?:s|ed)"
    r"|unable|lack(?:s|ed|ing)?|absen(?:t|ce)|[并均都也尚从]?[不未无没][有能见会是曾]?|不再|不存在"
    r"|缺乏",
    SAME: r"similar(?:ly)?|comparable|equivalent|equally|same|stable|identical|alike|ineffective"
    r"|un(?:changed|affected|related|altered)|(?:in|non)significant(?:ly)?"
    r"|相[似近同当]|类似|无关|无效|不变",
    EFFECT: r"differ(?:s|ed|ences?|ent)?|significan(?:t|tly|ce)|associat(?:ed|ions?)|correlat\w+"
    r"|[ae]ffect(?:s|ed|ive)?|related|linked|influenc\w+|alter(?:s|ed)?"
    r"|差异|差别|显著性?|明显|统计学意义|相关|影响|有效",
    UP: r"increas\w+|r[io]se[sn]?|rising|rais(?:e[sd]?|ing)|gr[eo]w(?:n|s|th|ing)?|gain(?:s|ed)?|up"
    r"|climb\w*|elevate[sd]?|lift(?:s|ed)?|(?:high|great|larg|long)e(?:r|st)|faster|older"
    r"|heavier|stronger|more|doubl(?:ed|ing)|boost\w*|enhanc(?:e[sd]?|ing)|prolong\w*|upregulat\w+"
    r"|exceed\w*|accelerat\w+|增[加长高大多强至]了?|[上提]升|[升提]高|[更较最][高多大长]|[高多大长]于|延长|上涨",
    DOWN: r"decreas\w+|f[ae]ll(?:s|en|ing)?|drop(?:s|ped|ping)?|declin\w+|reduc\w+|lower\w*|lowest"
    r"|less(?:er)?|fewer|smaller|smallest|shorte\w+|slower|slowed|younger|lighter|weaker|down|cuts?"
    r"|halv(?:ed|es|ing)|shr[aiu]nk\w*|loss|lost|diminish\w*|attenuat\w+|suppress(?:es|ed)?|downregulat\w+"
    r"|[下]降|降[低至]|减[少小低轻弱]|[更较最][低少小短]|[低少小短]于|缩短|下跌",
    BETTER: r"improv\w+|better|best|superior|outperform\w*|改善|更好|优于|好转",
    WORSE: r"wors[et]\w*|poorer|inferior|deteriorat\w+|impair(?:s|ed)?|恶化|更差|劣于",
    POSITIVE: r"positively|正相关",
    NEGATIVE: r"negatively|inverse(?:ly)?|负相关",
    GROUP: r"groups?|arms?|组",
    CONTROL: r"controls?|placebos?|comparators?|sham|untreated|usual|对照组?|安慰剂组?",
    TREATED: r"interventions?|treatment|experimental|[干预实试验治疗]{2}组",
    PEOPLE: r"patients?|participants?|subjects?|people|persons?|individuals?|adults?|volunteers?|n"
    r"|respondents?|sample|患者|受试者|参与者|病人|人数?|例|名|样本量?",
    ENROLLED: r"enroll?(?:s|ed|ing|ment)?|recruit\w*|randomi[sz]ed|assigned|allocated"
    r"|纳入|入组|招募",
    "<death>": r"deaths?|die[sd]?|dying|dead|mortality|死亡率?",
    "<men>": r"m[ae]n|males?|boys?|男性?",
    "<women>": r"wom[ae]n|females?|girls?|女性?",
    "<ratio>": r"ratios?|[ohr]r|irr",
    "<publish>": r"publish\w*|publication|发表",
    "<mean>": r"means?|averag\w+|avg|平均值?|均值",
    SD: r"sd|std|deviations?|标准差",
    WHOLE: r"all|total|overall|altogether|whole|entire|共有?|总共|总计",
    "<before>": r"baseline|before|initial(?:ly)?|start|基线",
}
_CONCEPT = re.compile("|".join(f"({pattern})" for pattern in _CONCEPTS.values()))

FUNCTION_WORDS = frozenset(
    """
    a about according across almost also among an any approximately are around as at be
    because been being between both by can could did do does during each every either for from
    had has have having he her his how i if in into is it its just many may might much my nearly
    of on one only onto other our over per respectively roughly s she should so some such t that
    the their them then there these they this those through to under until upon very was we
    were what when where whether which who whom whose why will with within would you your
    answer author authors count data figure finding findings found number paper percent percentage
    proportion rate rates report reported reports result results said says share show showed shown
    shows source study table value values
    的 了 是 在 为 有 中 其中 约 这 那 该 个 也 都 均 则 达 分别 研究
    结果 显示 多少 什么 吗 对 从 到 至 于
    """.split()  # noqa: SIM905
)
"""Words that do not say what a figure is about."""


@lru_cache(maxsize=20_000)
def find_concept(word: str) -> str:
    """The concept of a word in lower case; empty if it has none."""
    found = _CONCEPT.fullmatch(word)
    return list(_CONCEPTS)[found.lastindex - 1] if found and found.lastindex else ""
