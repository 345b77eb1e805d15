"""Reading which option of a multiple-choice question an answer has chosen."""

import re

_LETTER = r"(?<![A-Za-z0-9'’.-])([A-J])(?![A-Za-z0-9+#'’-]|\.[A-Za-z])"
_ANNOUNCED = (
    r"(?i:answer(?: is| would be)?|(?:correct|best) (?:option|choice) is|say|choose|pick|boxed"
    rf"|答案[是为]?|选择?)[\s:*({{\[\"“]*(?i:option |选项)?[\s*(]*{_LETTER}"
    r"(?! or |或|(?<=[AI]) (?!because)[a-z]{4})"
)
_DENIED = (
    r"(?:(?:not|n't)(?: be| say| choose| pick)?|不[是选]|并非) ?(?:option |选项)?\(?[A-J]\b"
    r"|[A-J]\)? ?(?:is (?:not|wrong|incorrect)|不[对是正]|错)"
)
_WORD = r"(?:^|[.!?:] |\n)A (?!is\b|or\b|and\b)[a-z]|\bI [a-z]"


def read_letter(text: str) -> str | None:
    """The option's letter, if that is all that the text is."""
    found = re.fullmatch(r"\W*(?:option )?([A-J])[\s).\]*]*", text, re.I)
    return found[1].upper() if found else None


def list_options(text: str) -> list[tuple[str, str]]:
    """The letter and the words of each option."""
    return re.findall(r"(?im)(?:^|\s)\(?([A-J])[).:、．] ?(.+?)(?=\s\(?[A-J][).:、．]|$)", text)


def read_chosen_letter(text: str) -> str | None:
    """The letter that is announced last, or else opens the text, or is the only one in it."""
    if announced := re.findall(_ANNOUNCED, text := re.sub(_DENIED, " ", text)):
        return str(announced[-1])
    letters = set(re.findall(_LETTER, re.sub(_WORD, " ", text)))
    opening = re.match(rf"[\s*(]*{_LETTER}\**[).:、](?! or )", text)
    if opening and len(list_options(text)) <= 1:
        return opening[1]
    return letters.pop() if len(letters) == 1 else read_letter(text)
