"""Tracing the inputs of what Python code shows, through its variables and files."""

import ast
import builtins
import re
import threading
import warnings
from collections.abc import Iterable
from functools import lru_cache

from research_assistant.evidence.inputs import (
    DATA,
    NOTHING,
    NUMBER,
    RANDOM,
    Input,
    Inputs,
    compute,
    list_typed,
    quote,
    recast,
)
from research_assistant.evidence.sql_literals import parse_query, trace_query

_ARGUMENT = Input("argument")
_LIMITS = frozenset(Input("scalar", text) for text in ("0", "0.0", "1", "1.0", "100"))
_LIBRARIES = {*dir(builtins), "np", "pd", "math", "stats", "statistics"}
# What a plot's call shows is its settings, which must not cast doubt on the printed results.
_MODULES = {"random": RANDOM, "secrets": RANDOM, "matplotlib": DATA}
_READING = re.compile(r"open|Path|read\w*|load\w*|fetch\w*|genfromtxt|listdir|glob|now|today")
_PASSING = re.compile(
    "print|pprint|display|str|repr|int|float|abs|format|join|max|min|sorted|reversed|list|tuple|"
    "set|dict|zip|enumerate|next|iter|DataFrame|Series|array|asarray|concat|assign|Decimal|"
    "float64|int64|dumps|StringIO|DictReader|writer|Markdown|HTML|tabulate|dedent|"
    "system|run|check_output|info|warning|copy|deepcopy"
)
_COMPUTING = re.compile("sum|mean|median|std|var|count|size|nunique|value_counts|corr|index|find")
_TAKING_LISTS = re.compile(
    r"\w*(?:quantile|percentile)s?|q?cut|isin|hist\w*|digitize|map|replace|drop|take|re\w+|select"
)
_TAKING_PARAMETERS = re.compile("a?range|linspace|zeros|ones|empty|date|datetime|timedelta")
_DRAWING = re.compile(r"rvs|default_rng|RandomState|make_(?:classification|regression|blobs)")
_STORING = re.compile("append|extend|insert|add|update|setdefault")
_WRITING = re.compile(r"write\w*|dump|save\w*|to_(?:csv|json|excel|parquet|pickle)|print")
_FILE = re.compile(r"[^\n]{1,200}\.[A-Za-z]\w{0,7}")
_MAGIC = re.compile(r"^[ \t]*[%!](.*)", re.M)
_WARNINGS_LOCK = threading.Lock()


def _choose(inputs: Inputs, deciding: Inputs) -> Inputs:
    """A limit that a calculation chose is its result, as the 0 of `max(0, q - df)` is."""
    limits = inputs & _LIMITS if any(each.computed for each in deciding) else NOTHING
    return (inputs - limits) | compute(limits)


def _is_dataset(inputs: Inputs) -> bool:
    return any(each.role in ("data", "series", "argument", "random") for each in inputs)


class Flow:
    """A tracker of inputs through one conversation's variables and files."""

    def __init__(self) -> None:
        self._files: dict[str, Inputs] = {}
        self._names: dict[str, Inputs] = dict.fromkeys(_LIBRARIES, NOTHING)
        self._names["random"] = frozenset([RANDOM])
        self._functions: dict[str, bool] = {}
        """Those that the code defines, and whether each prints."""
        self._shown: list[Inputs] = []
        self._conditions = NOTHING
        """What decides whether, and how often, the present statement runs."""

    def run(self, code: str) -> list[Inputs]:
        """Return the inputs of each value that the code may show; all of it if it is unreadable."""
        self._shown, self._conditions = [], NOTHING
        try:
            body = _parse_code(code).body
            last = body[-1].value if body and isinstance(body[-1], ast.Expr) else None
            self._trace_block(body[:-1] if last else body, certain=True)
            value = self._trace(last)
            return [*self._shown, value]
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return [quote(code)]

    def read_file(self, path: str) -> Inputs:
        return self._files.get(re.split(r"[/\\]", path.strip())[-1], NOTHING)

    def write_file(self, path: str, inputs: Inputs) -> None:
        self._files[re.split(r"[/\\]", path.strip())[-1]] = self.read_file(path) | inputs

    def _trace_block(self, body: Iterable[ast.AST], *, certain: bool = False) -> Inputs:
        """Trace statements, and give the inputs of what they return."""
        outer = self._conditions
        returned = NOTHING.union(*[self._trace_statement(node, certain) for node in body])
        self._conditions = outer
        return returned

    def _trace_statement(self, node: ast.AST, certain: bool) -> Inputs:
        match node:
            case ast.Return(value) | ast.Expr(ast.Yield(value)):
                return _choose(self._trace(value), self._conditions) | self._conditions
            case ast.Expr(ast.Constant(value)):  # A shell command, as `_parse_code` gives it.
                self._shown.append(quote(str(value)))
            case ast.Expr(value):
                self._trace(value)
            case ast.Assign(targets, value):
                for target in targets:
                    self._assign(target, value, certain)
            case ast.AnnAssign(target, _, value) if value:
                self._assign(target, value, certain)
            case ast.AugAssign(target, op, value):
                self._bind(target, self._trace(ast.BinOp(target, op, value)), True)
            case ast.Import(names) | ast.ImportFrom(_, names):
                for each in names:
                    path = {*f"{getattr(node, 'module', '')}.{each.name}".split(".")}
                    name = each.asname or each.name.partition(".")[0]
                    known = (value for module, value in _MODULES.items() if module in path)
                    self._names[name] = frozenset(
                        known if each.asname or "." not in each.name else ()
                    )
            case ast.ClassDef(name):
                self._trace_block(node.body)
                methods = (self._names[f.name] for f in node.body if isinstance(f, ast.FunctionDef))
                self._names[name] = recast(NOTHING.union(*methods), ["argument"], "parameter")
            case ast.FunctionDef(name, args, body):
                outer, first = dict(self._names), len(self._shown)
                self._names |= {arg.arg: frozenset([_ARGUMENT]) for arg in args.args}
                returned = self._trace_block(body).union(*self._shown[first:])
                self._names = outer | {name: returned}
                self._names[name] |= recast(self._trace_all(args.defaults), ["scalar"], "parameter")
                self._functions[name] = len(self._shown) > first
                del self._shown[first:]
            case ast.For(target, values, body):
                return self._trace_block([ast.comprehension(target, values, [], 0), *body])
            case ast.withitem(value, target) if target:
                self._bind(target, self._trace(value), True)
            case ast.expr() | ast.comprehension():
                self._conditions |= compute(NOTHING, self._trace(node))
            case ast.stmt() | ast.ExceptHandler() | ast.match_case():
                return self._trace_block(ast.iter_child_nodes(node))
        return NOTHING

    def _assign(self, target: ast.expr, value: ast.expr, certain: bool) -> None:
        match target, value:
            case ast.Tuple(names), ast.Tuple(values) if len(names) == len(values):
                for name, inputs in zip(names, list(map(self._trace, values)), strict=True):
                    self._bind(name, inputs, certain)
            case _:
                self._bind(target, self._trace(value), certain)

    def _bind(self, target: ast.expr, inputs: Inputs, replace: bool) -> None:
        match target:
            case ast.Name(name):
                kept = NOTHING if replace else self._names.get(name, NOTHING)
                has_number = any(NUMBER.fullmatch(each.text) for each in inputs)
                is_counter = has_number and not _is_dataset(inputs)
                conditions = self._conditions if is_counter else NOTHING
                self._names[name] = kept | _choose(inputs, conditions) | conditions
            case ast.Tuple(parts) | ast.List(parts):
                for part in parts:
                    self._bind(part, inputs, replace)
            case ast.Subscript(owner) | ast.Attribute(owner) | ast.Starred(owner):
                self._bind(owner, inputs | self._trace(owner), False)

    def _trace_all(self, nodes: Iterable[ast.AST | None]) -> Inputs:
        return NOTHING.union(*map(self._trace, nodes))

    def _trace(self, node: ast.AST | None) -> Inputs:
        match node:
            case None:
                return NOTHING
            case ast.Constant(value):
                return quote(str(value))
            case ast.Name(name):  # What the code never defined is the user's: an attached frame.
                return self._names.get(name, frozenset([DATA]))
            case ast.Attribute(value, "random"):
                return self._trace(value) | {RANDOM}
            case ast.Attribute(value, "shape" | "size"):
                return compute(self._trace(value))
            case ast.Compare():
                return compute(NOTHING, self._trace_all(ast.iter_child_nodes(node)))
            case ast.Subscript(value) | ast.FormattedValue(value):
                return self._trace(value)
            case ast.IfExp(test, one, other):
                condition = compute(NOTHING, self._trace(test))
                return _choose(self._trace_all([one, other]), condition) | condition
            case ast.List(parts) | ast.Tuple(parts) | ast.Set(parts):
                inputs = self._trace_all(parts)
                numbers = frozenset(
                    i for i in inputs if NUMBER.fullmatch(i.text) and not i.computed
                )
                numbers = numbers if len(parts) > 1 and not _is_numbering(parts) else NOTHING
                return (inputs - numbers) | recast(numbers, ["scalar"], "series")
            case ast.BinOp():
                return self._trace_operation(node)
            case ast.Call():
                return self._trace_call(node)
            case ast.Lambda(args, body):
                outer = dict(self._names)
                self._names |= {arg.arg: frozenset([_ARGUMENT]) for arg in args.args}
                returned, self._names = self._trace(body), outer
                return returned
            case ast.NamedExpr(target, value):
                self._bind(target, inputs := self._trace(value), True)
                return inputs
            case ast.comprehension(target, value):
                self._bind(target, inputs := recast(self._trace(value), ["series"], "item"), True)
                return inputs
            case ast.ListComp() | ast.GeneratorExp() | ast.SetComp() | ast.DictComp():
                loops = self._trace_all(node.generators)
                parts = [p for p in ast.iter_child_nodes(node) if isinstance(p, ast.expr)]
                inputs = self._trace_all(parts)
                return inputs if DATA in inputs else inputs | compute(NOTHING, loops)
        return self._trace_all(ast.iter_child_nodes(node))

    def _trace_operation(self, node: ast.BinOp) -> Inputs:
        """Literals survive adding 0, multiplying by 1, joining and repeating."""
        left, right = self._trace(node.left), self._trace(node.right)
        neutral = 0 if isinstance(node.op, ast.Add | ast.Sub) else 1
        if isinstance(node.right, ast.Constant) and node.right.value == neutral:
            return left
        is_text = isinstance(getattr(node.left, "value", None), str)
        if isinstance(node.op, ast.Mult) and (is_text or isinstance(node.left, ast.List)):
            return left | (NOTHING if is_text else compute(recast(right, ["scalar"], "item")))
        texts = (text for text in list_typed(left | right) if not _FILE.fullmatch(text))
        joins = any(not NUMBER.fullmatch(text) for text in texts) and DATA not in left | right
        joins = joins or is_text or any(isinstance(n, ast.List) for n in (node.left, node.right))
        if joins and isinstance(node.op, ast.Add | ast.Mod | ast.Div):
            return left | right | (NOTHING if is_text else compute(left | right))
        if isinstance(node.op, ast.Pow | ast.Mod):
            return compute(left, right)
        paths = quote(*filter(_FILE.fullmatch, list_typed(left | right)))
        return compute(left | right) | paths

    def _trace_call(self, node: ast.Call) -> Inputs:
        name = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
        is_method = isinstance(node.func, ast.Attribute)
        owner = self._names.get(name, NOTHING) if isinstance(node.func, ast.Name) else None
        owner = self._trace(node.func) if owner is None else owner
        keywords = (k for k in node.keywords if k.arg not in ("seed", "rng", "random_state"))
        given, named = list(map(self._trace, node.args)), self._trace_all(keywords)
        arguments = named.union(*given)
        texts = list_typed(owner | arguments)
        paths = list(filter(_FILE.fullmatch, texts))
        to_file = any(keyword.arg == "file" for keyword in node.keywords)
        if paths and _WRITING.fullmatch(name) and (name != "print" or to_file):
            for path in paths:
                self.write_file(path, arguments | (owner if name[:3] == "to_" else NOTHING))
            return NOTHING
        if name in ("show", "close", "tight_layout"):
            return NOTHING
        if name in ("eval", "exec") and not is_method:
            code = (_parse_code(text).body for text in list_typed(arguments))
            return self._trace_all(statement for body in code for statement in body)
        if name in ("print", "pprint", "display", "write", "info", "warning", "system"):
            labels = quote(*(text for text in list_typed(arguments) if not NUMBER.fullmatch(text)))
            self._shown += [labels | each for each in given]
            return NOTHING
        if isinstance(node.func, ast.Attribute) and _STORING.fullmatch(name):
            if getattr(node.func.value, "id", "") not in ("np", "numpy"):
                self._bind(node.func.value, arguments, False)
            return owner | arguments
        slots = {each for each in owner if each.role == "argument"}
        if not is_method and (slots or name in self._functions):
            result = (owner - slots) | (arguments if _ARGUMENT in slots else NOTHING)
            result |= _apply(name, given, named) if slots - {_ARGUMENT} else NOTHING
            self._shown += [result] if self._functions.get(name) else []
            return result
        if owner == {RANDOM} or _DRAWING.fullmatch(name):
            return _draw(name, given)
        queries = [text for text in list_typed(arguments) if parse_query(text)]
        if queries and re.search("sql|query|execute", name):
            return compute(owner).union(*(trace_query(query, None) for query in queries))
        opens = node.args and getattr(node.args[0], "value", None) in paths
        if _READING.fullmatch(name) or (opens and not _PASSING.fullmatch(name)):
            # Its keywords are options, as in `read_csv(path, nrows=5)`.
            read = owner.union(*given, *map(self.read_file, paths))
            is_typed = any(map(self.read_file, paths)) or _is_dataset(compute(read))
            return read if is_typed else read | {DATA}
        if name in ("round", "center", "ljust", "rjust"):
            return owner.union(*given[: not owner])
        if _PASSING.fullmatch(name):
            return owner | (_choose(arguments, arguments) if name in ("max", "min") else arguments)
        if _TAKING_PARAMETERS.fullmatch(name) or name[:1].isupper():
            return compute(owner, arguments)
        result = _apply(name, [owner, *given] if owner else given, named)
        if name in ("fit", "execute", "executemany") and isinstance(node.func, ast.Attribute):
            self._bind(node.func.value, result, False)
        if not is_method and name not in self._names and not any(map(NUMBER.fullmatch, texts)):
            result |= {DATA}  # A tool, called as a function.
        return result if _COMPUTING.fullmatch(name) else result | owner


def _apply(name: str, given: list[Inputs], named: Inputs) -> Inputs:
    """The inputs of a function's result. What follows a data set says how to treat it."""
    if not (given and _is_dataset(given[0])):
        return compute(named.union(*given))
    others = NOTHING.union(*given[1:])
    if _TAKING_LISTS.fullmatch(name):
        named, others = named | others, NOTHING
    settings = named if DATA in given[0] | others or _TAKING_LISTS.fullmatch(name) else NOTHING
    return compute(given[0], others | recast(settings, ["series"], "scalar") | named - settings)


def _draw(name: str, given: list[Inputs]) -> Inputs:
    """The inputs of random numbers: the data that they resample or model, if any, or chance."""
    first = given[0] if given else NOTHING
    resamples = name in ("choice", "choices", "sample", "permutation")
    if _is_dataset(first) and (resamples or len(given) > 1) and not name.startswith("rand"):
        return compute(first)
    return frozenset([RANDOM])


def _is_numbering(parts: list[ast.expr]) -> bool:
    """Whether a list only counts up, as [0, 1] and [1, 2, 3] do."""
    values = [getattr(part, "value", None) for part in parts]
    return values in (list(range(len(parts))), list(range(1, len(parts) + 1)))


@lru_cache(maxsize=256)
def _parse_code(code: str) -> ast.Module:
    # `ast.parse` warns about escapes such as "\d". Warning filters are global, hence the lock.
    with _WARNINGS_LOCK, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return ast.parse(code)
        except SyntaxError:
            return ast.parse(_MAGIC.sub(lambda line: repr(line[1]), code))
