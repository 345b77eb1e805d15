"""A page's words, with where and how large each is printed."""

import ctypes
import math
import re
import unicodedata
from collections.abc import Iterator
from itertools import repeat
from typing import Any

import pypdfium2.raw as raw

from research_assistant.documents.pdf import characters
from research_assistant.documents.pdf.characters import DROPPED, HYPHEN, UNKNOWN
from research_assistant.documents.pdf.lines import Style, Word
from research_assistant.documents.pdf.pdfium import DamagedPageError, get_address, keep_gil

_object = keep_gil(raw.FPDFText_GetTextObject)
_origin = keep_gil(raw.FPDFText_GetCharOrigin)
_box = keep_gil(raw.FPDFText_GetLooseCharBox)
_ink = keep_gil(raw.FPDFText_GetCharBox)
_matrix = keep_gil(raw.FPDFText_GetMatrix)
_font_size = keep_gil(raw.FPDFText_GetFontSize)
_unicode = keep_gil(raw.FPDFText_GetUnicode)
_is_hyphen = keep_gil(raw.FPDFText_IsHyphen)
_is_generated = keep_gil(raw.FPDFText_IsGenerated)
_unmapped = keep_gil(raw.FPDFText_HasUnicodeMapError)
_font = keep_gil(raw.FPDFTextObj_GetFont)
_font_name = keep_gil(raw.FPDFFont_GetBaseFontName)
_render_mode = keep_gil(raw.FPDFTextObj_GetTextRenderMode)

# PDFium puts no line break after a hyphen that ends a line.
_LINE = re.compile(f"[^\\s{DROPPED}](?:[^\r\n{HYPHEN}]*[^\\s{DROPPED}])?")
_WORD = re.compile(f"[^\\s{DROPPED}](?:\\S*[^\\s{DROPPED}])?")
_NUMBER = re.compile(r"(?<!\S)[-−<(]?\d[\d.,%)]*(?!\S)")
_SUSPECT = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ue000-\uf8ff\ufffd\uffff]")
_ACCENT = re.compile(f"[{''.join(characters.ACCENTS)}]")
_ACCENT_REACH = 30
_CELL_GAP = 0.45
_PROSE_LENGTH = 40
_PROSE_WIDTH = 0.52
"""The most that a line of prose takes for each character, in ems. A table's row takes more."""


def read_words(page: Any) -> tuple[list[Word], bool]:
    """The words in PDFium's reading order, and whether their characters had to be guessed."""
    # PDFium orders text as the turned page shows it, which reverses text that is then upside down.
    rotation = raw.FPDFPage_GetRotation(page)
    words, guessed = _read(page)
    upright = _find_rotation(words, rotation)
    if upright != rotation:
        raw.FPDFPage_SetRotation(page, upright)
        words, guessed = _read(page)
        raw.FPDFPage_SetRotation(page, rotation)
    return words, guessed


def _read(page: Any) -> tuple[list[Word], bool]:
    handle = raw.FPDFText_LoadPage(page)
    if not handle:
        raise DamagedPageError
    try:
        layer = _TextLayer(handle)
        words = list(layer.read_words())
        characters.correct_symbols(words)
        return words, layer.guessed
    finally:
        raw.FPDFText_ClosePage(handle)


def _find_rotation(words: list[Word], default: int) -> int:
    """The quarter turns that bring most of the text upright."""
    counts = [0] * 4
    for word in words:
        counts[round(word.style.angle / 90) % 4] += len(word.text)
    return counts.index(max(counts)) if words else default


class _TextLayer:
    """A page's characters. For speed, positions are asked of PDFium only at the ends of words."""

    def __init__(self, handle: Any) -> None:
        self._page = get_address(handle)
        self._styles: dict[int, Style] = {}
        self._fonts: dict[int, str] = {}
        self._x, self._y, self._rect = ctypes.c_double(), ctypes.c_double(), raw.FS_RECTF()
        self._at = ctypes.addressof(self._x), ctypes.addressof(self._y)
        self._rect_at = ctypes.addressof(self._rect)
        self._item = 0
        self.guessed = False
        self._text = self._attach_accents(self._decode(self._read_characters(handle)))

    def read_words(self) -> Iterator[Word]:
        text, page, previous = self._text, self._page, 0
        for line in _LINE.finditer(text):
            start, end = line.span()
            if end - start >= _PROSE_LENGTH and self._may_be_prose(line[0], start):
                item = _object(page, start)
                if item == _object(page, end - 1):
                    whole = self._make_word(item, start, end, previous)
                    if 0 < whole.right - whole.left < _PROSE_WIDTH * whole.size * (end - start):
                        previous = end
                        yield whole
                        continue
            for match in _WORD.finditer(text, start, end):
                first, stop = match.span()
                item = _object(page, first)
                # Raised text is a separate text object, so split the word where objects change.
                if item != _object(page, stop - 1):
                    for index in range(first + 1, stop):
                        if text[index] != DROPPED and (other := _object(page, index)) != item:
                            yield from self._split_word(item, first, index, previous)
                            item, first, previous = other, index, index
                yield from self._split_word(item, first, stop, previous)
                previous = stop

    def _may_be_prose(self, line: str, start: int) -> bool:
        """Whether a line has too few numbers for a table's row, and none set apart at an end."""
        numbers = list(_NUMBER.finditer(line))
        if len(numbers) != 1:
            return not numbers
        first, last = numbers[0].span()
        if first and last < len(line):
            return True
        # It may be the line's number, in the margin.
        left = start + (len(line[:first].rstrip()) if first else last) - 1
        right = start + (first or len(line) - len(line[last:].lstrip()))
        a, b = (self._make_word(_object(self._page, n), n, n + 1, n) for n in (left, right))
        return b.left - a.right < _CELL_GAP * a.size

    def _split_word(self, item: int, start: int, end: int, previous: int) -> list[Word]:
        """A word, or the cells that PDFium took for one because letter spacing set them apart."""
        word = self._make_word(item, start, end, previous)
        usual = 0.5 if word.text.isascii() and not word.text.isalpha() else 0.65
        if max(word.text) >= "\u2e80":
            usual = 1
        if end - start == 1 or word.right - word.left < (usual * (end - start) + 0.4) * word.size:
            return [word]
        parts = [self._make_word(item, start, start + 1, previous)]
        parts[0].placed = word.placed
        for index in range(start + 1, end):
            if self._text[index] == DROPPED:
                continue
            letter = self._make_word(item, index, index + 1, index)
            if letter.left - parts[-1].right > _CELL_GAP * word.size:
                parts.append(letter)
            else:
                parts[-1].text += letter.text
                parts[-1].right = max(parts[-1].right, letter.right)
        return parts

    def _make_word(self, item: int, start: int, end: int, previous: int) -> Word:
        style = self._styles.get(item) or self._read_style(item, start)
        last = end - 1
        while self._text[last] == DROPPED:
            last -= 1
        _origin(self._page, start, *self._at)
        _box(self._page, last, self._rect_at)
        left, y, rect = self._x.value, self._y.value, self._rect
        right = rect.right
        if style.angle:
            left, y = style.to_upright(left, y)
            corners = ((a, b) for a in (rect.left, right) for b in (rect.bottom, rect.top))
            right = max(style.to_upright(*corner)[0] for corner in corners)
        before = self._text[previous:start]
        placed = item != self._item and before == " " and _is_generated(self._page, previous) > 0
        self._item = item
        return Word(self._text[start:end], left, right, y, style.size, style, before, 0, placed)

    def _read_style(self, item: int, index: int) -> Style:
        matrix = raw.FS_MATRIX()
        _matrix(self._page, index, ctypes.addressof(matrix))
        a, b, size = matrix.a, matrix.b, _font_size(self._page, index)
        if size < 0:
            a, b = -a, -b
        # The height across the baseline, which slanting does not change.
        height = abs(size * (a * matrix.d - b * matrix.c)) / (math.hypot(a, b) or 1)
        hidden = _render_mode(item) == raw.FPDF_TEXTRENDERMODE_INVISIBLE
        angle = round(math.degrees(math.atan2(b, a))) % 360
        style = self._styles[item] = Style(height or 1, angle, self._read_font(item), hidden)
        return style

    def _read_font(self, item: int) -> str:
        font = _font(item)
        if font not in self._fonts:
            name = ctypes.create_string_buffer(256)
            _font_name(font, name, len(name))
            self._fonts[font] = name.value.decode("latin-1")
        return self._fonts[font]

    def _read_characters(self, handle: Any) -> str:
        """The text, with one character at each of PDFium's indices."""
        count = max(raw.FPDFText_CountChars(handle), 0)
        buffer = (ctypes.c_ushort * (2 * count + 1))()
        written = raw.FPDFText_GetText(handle, 0, count, buffer) - 1
        text = bytes(buffer)[: 2 * max(written, 0)].decode("utf-16-le", "surrogatepass")
        if len(text) == written == count:
            return text
        # PDFium's text leaves out some control codes, and Python joins surrogate pairs.
        codes = (min(_unicode(self._page, index), 0x10FFFF) for index in range(count))
        return "".join(HYPHEN if code == 2 else chr(code) for code in codes)

    def _decode(self, text: str) -> str:
        """The text, with a mark for each character that its font does not name."""
        page = self._page
        suspects = {match.start() for match in _SUSPECT.finditer(text)}
        # PDFium gives the same character for code zero as for a line-end hyphen.
        hyphens = (match.start() for match in re.finditer(HYPHEN, text))
        suspects.update(index for index in hyphens if not _is_hyphen(page, index))
        flags = list(map(_unmapped, repeat(page), range(len(text))))
        unmapped = [index for index, flag in enumerate(flags) if flag > 0] if any(flags) else []
        if not suspects and not unmapped:
            return text
        self.guessed = characters.is_ascii_text(text, unmapped)
        result = list(text)
        for index in suspects.union(unmapped):
            font = self._read_font(_object(page, index))
            result[index] = characters.decode(text[index], font, self.guessed)
        return "".join(result)

    def _attach_accents(self, text: str) -> str:
        """The text, with each accent that TeX prints separately put on its letter."""
        result = list(text) if _ACCENT.search(text) else []
        for match in _ACCENT.finditer(text):
            at = match.start()
            left, right, bottom, top = self._measure_ink(at)
            x, y = (left + right) / 2, (bottom + top) / 2
            near = range(max(at - _ACCENT_REACH, 0), min(at + 4, len(text)))
            for index in sorted(near, key=lambda each: abs(each - at))[1:]:
                left, right, bottom, top = self._measure_ink(index)
                reach = 0.8 * (top - bottom)
                is_under_accent = left < x < right and -reach < y - bottom < 2.3 * reach
                if text[index] == UNKNOWN or not is_under_accent:
                    continue
                letter = text[index].replace("ı", "i") + characters.ACCENTS[match[0]]
                if len(letter := unicodedata.normalize("NFC", letter)) == 1 and letter.isalpha():
                    result[index], result[at] = letter, DROPPED
                    if at and text[at - 1] == " " and index < at - 1:
                        result[at - 1] = DROPPED
                    break
        return "".join(result) or text

    def _measure_ink(self, index: int) -> list[float]:
        sides = [ctypes.c_double() for _ in range(4)]
        _ink(self._page, index, *map(ctypes.addressof, sides))
        return [side.value for side in sides]
