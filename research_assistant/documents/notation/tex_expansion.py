"""Expanding TeX's macros, and dropping what it would not print. pylatexenc does neither."""

import re
from collections.abc import Iterable

from research_assistant.documents.notation.tex_commands import COMMANDS, Macro
from research_assistant.errors import DocumentError

_TOKEN = re.compile(
    r"%[^\n]*(?:\n[ \t]*(?=\S))?|\\begin\{comment\}.*?(?:\\end\{comment\}|\Z)"
    r"|\\begin\{(?P<block>[vV]erbatim\*?|lstlisting|minted)\}(?P<code>.*?)\\end\{(?P=block)\}"
    r"|\\(?:verb\*?|lstinline)(?P<bar>[^\w\s{\[])(?P<inline>[^\n]*?)(?P=bar)"
    r"|(?P<link>\\(?:url|nolinkurl|href))\{(?P<address>(?:[^{}#]|#(?!\d\}))*)\}"
    r"|(?P<token>\\(?:begin|end)\{[^{}]*\}|\\[a-zA-Z]+|\\.|#[#\d]|.)",
    re.DOTALL,
)
# Code and addresses pass through the parser as private-use characters.
_PROTECT = {ord(each): 0xF0000 + ord(each) for each in "\\{}$&#^_%~-`' \n"}
_RESTORE = {stand_in: code for code, stand_in in _PROTECT.items()}
_DEFINER = re.compile(
    r"\\(?:[gex]?def|let|(?:new|renew|provide)command|DeclareRobustCommand|DeclareMathOperator"
    r"|DeclareSIUnit|(?:re)?newenvironment)"
)
_PROGRAMMING = re.compile(r"\\(?:ifx|ifnum|ifdim|ifcase|ifthenelse|csname|expandafter)\b|\\\w*@\w")
_CLOSERS = {"{": "}", "[": "]", "(": ")"}
_MOST_EXPANDED = 3_000_000


def expand_macros(source: str) -> str:
    """The TeX without comments, definitions and false branches. Unknown commands stay."""
    return _Expander(source).expand()


def restore_verbatim(text: str) -> str:
    """Undo the protection that `expand_macros` gives to code and addresses."""
    return text.translate(_RESTORE)


class _Expander:
    def __init__(self, source: str) -> None:
        self._waiting = _split_tokens(source)[::-1]
        self._macros = dict(COMMANDS)
        self._flags = {r"\iftrue": True, r"\iffalse": False}
        self._decided: list[bool] = []
        """For each open conditional, whether we know which branch is printed."""
        self._budget = _MOST_EXPANDED

    def expand(self) -> str:
        printed = []
        while self._waiting and (token := self._waiting.pop()) != r"\end{document}":
            if token == "$":
                printed.append("{}")
            elif not token.startswith("\\") or not self._obey(token):
                printed.append(token)
        return _join_tokens(printed)

    def _obey(self, command: str) -> bool:
        """Act on a command, and return whether that is all there is to it."""
        switch = re.fullmatch(r"\\(\w+)(true|false)", command)
        if _DEFINER.fullmatch(command):
            self._define(command)
        elif command == r"\newif":
            self._flags[self._take("{")] = False
        elif switch and rf"\if{switch[1]}" in self._flags:
            self._flags[rf"\if{switch[1]}"] = switch[2] == "true"
        elif command in self._macros:
            self._call(command)
        elif self._is_conditional(command):
            holds = self._flags.get(command)
            if command == r"\if" and self._waiting[-1:] == ["0"]:  # A common way to write \iffalse.
                holds = False
            if holds is not False or self._skip_branch() == r"\else":
                self._decided.append(holds is not None)
            return holds is not None
        elif command in (r"\else", r"\fi") and self._decided:
            decided = self._decided[-1]
            if command == r"\fi" or (decided and self._skip_branch()):
                self._decided.pop()
            return decided
        else:
            return False
        return True

    def _is_conditional(self, command: str) -> bool:
        r"""Whether a command is closed by `\fi`, unlike `\iff` and `\ifthenelse{…}`."""
        is_named_so = command.startswith(r"\if") and command not in (r"\iff", *self._macros)
        return command in self._flags or (is_named_so and self._waiting[-1:] != ["{"])

    def _skip_branch(self) -> str:
        r"""Drop everything up to the matching `\else` or `\fi`, and return which it was."""
        depth = 0
        while self._waiting:
            token = self._waiting.pop()
            if token in (r"\else", r"\fi") and not depth:
                return token
            depth += token.startswith(r"\if") and self._is_conditional(token)
            depth -= token == r"\fi"
        raise DocumentError(r"it has an \if with no \fi; close it")

    def _define(self, definer: str) -> None:
        self._take_sign("*")
        name, default = self._take("{").strip(), ""
        if definer == r"\let":
            self._take_sign("=")
            other = self._take("{")
            if other in self._flags:
                self._flags[name] = self._flags[other]
            elif other in self._macros:
                self._macros[name] = self._macros[other]
            return
        if definer.endswith("def"):
            pattern = ""
            while self._waiting and self._waiting[-1] != "{":
                pattern += self._waiting.pop()
            is_plain = re.fullmatch(r"\s*(#\d)*", pattern) is not None
            arguments = "{" * pattern.count("#")
        else:
            count = self._take("[").strip()
            is_plain, arguments = True, "{" * int(count if re.fullmatch("[0-9]", count) else 0)
            if self._opens("["):
                arguments, default = f"[{arguments[1:]}", self._take("[")
        body = self._take("{")
        if definer.endswith("environment"):
            macros = {
                rf"\begin{{{name}}}": Macro(arguments, body, default),
                rf"\end{{{name}}}": Macro("", self._take("{")),
            }
        else:
            macros = {name: Macro(arguments, body, default)}
        # A macro that computes its text is left as it is written, rather than read wrongly.
        is_plain &= not _PROGRAMMING.search(body) and name not in _split_tokens(body)
        if is_plain and not (definer == r"\providecommand" and name in self._macros):
            self._macros |= macros

    def _call(self, command: str) -> None:
        macro = self._macros[command]
        if macro.arguments and self._waiting[-1:] == ["*"]:
            self._waiting.pop()
        values = {"##": "#"} | {
            f"#{n}": self._take(opener) if opener == "{" or self._opens(opener) else macro.default
            for n, opener in enumerate(macro.arguments, 1)
        }
        body = _join_tokens(values.get(token, token) for token in _split_tokens(macro.body))
        self._budget -= len(body) + 10
        if self._budget < 0:
            raise DocumentError(f"its macro {command} expands without end; read its PDF instead")
        self._waiting += _split_tokens(body)[::-1]

    def _opens(self, sign: str) -> bool:
        """Whether a sign comes next. If so, the white space before it is dropped."""
        end = len(self._waiting)
        while end and self._waiting[end - 1].isspace():
            end -= 1
        if found := self._waiting[end - 1 : end] == [sign]:
            del self._waiting[end:]
        return found

    def _take_sign(self, sign: str) -> None:
        if self._opens(sign):
            self._waiting.pop()

    def _take(self, opener: str) -> str:
        """The next argument without its brackets. A required one may be a single token."""
        if not self._opens(opener):
            while opener == "{" and self._waiting and self._waiting[-1] != "}":
                if not (token := self._waiting.pop()).isspace():
                    return token
            return ""
        self._waiting.pop()
        tokens, depth = [], 0
        while self._waiting and ((token := self._waiting.pop()) != _CLOSERS[opener] or depth):
            depth += (token == "{") - (token == "}")
            tokens.append(token)
        if not self._waiting and token != _CLOSERS[opener]:
            start = " ".join(_join_tokens(tokens[:40]).split())
            raise DocumentError(f"the bracket in `{opener}{start}` is never closed; close it")
        return _join_tokens(tokens)


def _split_tokens(source: str) -> list[str]:
    tokens = []
    for found in _TOKEN.finditer(source):
        if found["token"]:
            tokens.append(found["token"])
        elif found["link"]:
            address = re.sub(r"\\(?=[#%&_])", "", found["address"])
            tokens += [found["link"], "{", address.translate(_PROTECT), "}"]
        elif found["block"]:
            tokens.append(f"\n\n{found['code'].strip().translate(_PROTECT)}\n\n")
        elif found["inline"]:
            tokens.append(found["inline"].translate(_PROTECT))
    return tokens


def _join_tokens(tokens: Iterable[str]) -> str:
    """Join pieces of TeX, with a space where a command's name would run into a letter."""
    parts = [""]
    for token in filter(None, tokens):
        if token[0].isalpha() and "\\" in parts[-1] and re.search(r"\\[a-zA-Z]+\Z", parts[-1]):
            parts.append(" ")
        parts.append(token)
    return "".join(parts)
