"""Reading which option of a multiple-choice question an answer has chosen."""

import re

from research_assistant.studies.scoring.tokens import normalise

_LETTER = r"(?<![A-Za-z0-9'’.-])([A-J])(?![A-Za-z0-9+#'’-]|\.[A-Za-z])"
_EXPECTED = re.compile(r"\W*(?:(?i:option) )?([A-Ja-j])[\s).\]]*")
_OPTION = re.compile(
    r"(?:^|\s)\(?([A-Ja-j])[).:、．] ?(.+?)(?=\s\(?[A-Ja-j][).:、．]|$)", re.MULTILINE
)
_ANNOUNCED = re.compile(
    r"(?i:answer(?: is| would be)?|(?:correct|best) (?:option|choice) is|say|choose|pick|boxed"
    rf"|答案[是为]?|选择?)[\s:：*({{\[\"“]*(?i:option |选项)?[\s*(]*{_LETTER}"
    r"(?! or |或|(?<=[AI]) [a-z]{{4}})"
)
_OPENING = re.compile(rf"[\s*(]*{_LETTER}\**[).:、](?! or )")
_WORD = re.compile(r"(?:^|[.!?:] |\n)A (?!is\b|or\b|and\b)[a-z]|\bI [a-z]")
_DENIED = re.compile(
    r"(?:\bnot|不是|不选) ?(?:option )?\(?[A-J]\b|\b[A-J]\)? (?:is (?:not|wrong|incorrect))"
)


def read_expected_letter(expected: str) -> str | None:
    return found[1].upper() if (found := _EXPECTED.fullmatch(expected)) else None


def read_chosen_letter(text: str, question: str) -> str | None:
    """The letter that is announced, or else the only one given, or that of the option named."""
    if whole := _EXPECTED.fullmatch(text.strip(" *")):
        return whole[1].upper()
    if announced := _ANNOUNCED.findall(text):
        return str(announced[-1])
    plain = _WORD.sub(" ", _DENIED.sub(" ", text))
    letters = set(re.findall(_LETTER, plain))
    if (opening := _OPENING.match(plain)) and len(_OPTION.findall(plain)) <= 1:
        return opening[1]
    if letters:
        return str(letters.pop()) if len(letters) == 1 else None
    said = f" {' '.join(normalise(text))} "
    options = ((letter, " ".join(normalise(words))) for letter, words in _OPTION.findall(question))
    named = [letter for letter, words in options if words and f" {words} " in said]
    return str(named[0]).upper() if len(named) == 1 and " not " not in said else None
