"""Tracing what the output of Python code or a SQL query rests on: literals, data or chance."""

import ast
import builtins
import re
import threading
import warnings
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, Literal, NamedTuple

Role = Literal["scalar", "series", "item", "parameter", "data", "random", "argument"]


class Input(NamedTuple):
    """One thing that a value rests on."""

    role: Role
    """A literal is a `scalar`, one of a `series`, a loop's `item` of one, or a `parameter`."""
    text: str = ""
    computed: bool = False
    """Whether the value was computed from it. If not, a literal may reach the output as typed."""


Inputs = frozenset[Input]

DATA, RANDOM = Input("data", "", True), Input("random", "", True)
NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,3})?", re.A)
_ARGUMENT = Input("argument")
_NOTHING: Inputs = frozenset()
_LIMITS = frozenset(Input("scalar", text) for text in ("0", "0.0", "1", "1.0", "100"))
_LIBRARIES = {*dir(builtins), "np", "pd", "plt", "math", "stats", "statistics", "random"}
_READING = re.compile(r"open|Path|read\w*|load\w*|fetch\w*|genfromtxt|listdir|glob|now|today")
_PASSING = re.compile(
    "print|pprint|display|str|repr|int|float|abs|format|join|max|min|sorted|reversed|list|tuple|"
    "set|dict|zip|enumerate|next|iter|DataFrame|Series|array|asarray|concat|assign|Decimal|"
    "float64|int64|dumps|StringIO|DictReader|writer|Markdown|HTML|tabulate|dedent|eval|exec|"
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
_FIELD = re.compile(rf"(?<![\w{{.:/-]){NUMBER.pattern}(?=\s*(?:[,;|\]}}\n]|\Z)|\s+-?\d)")
_QUERY = re.compile(r"\s*(?:(?:select|with|values)\b|[(/-])", re.I)
_MAGIC = re.compile(r"^[ \t]*[%!](.*)", re.M)
_WARNINGS_LOCK = threading.Lock()
_SQL_PASSING = {
    *("alias", "paren", "neg", "cast", "trycast", "abs", "max", "min", "avg", "tuple", "dpipe"),
    *("concat", "format", "anonymous", "upper", "lower", "trim", "groupconcat", "coalesce"),
}
_SQL_ARITHMETIC = ("add", "sub", "mul", "div")
_FILTERS = {"where", "having", "exists", "order", "limit"}


def quote(*texts: str) -> Inputs:
    """The inputs of a value that is these texts, as typed."""
    return frozenset(Input("scalar", text) for text in texts)


def list_typed(inputs: Iterable[Input]) -> list[str]:
    """List the literals that may reach the output unchanged."""
    return [each.text for each in inputs if each.text and not each.computed]


def compute(inputs: Inputs, options: Inputs = _NOTHING) -> Inputs:
    """The inputs of a result. Single numbers among its `options` are parameters, and not data."""
    found = {each._replace(computed=True) for each in inputs}
    for fields in map(_FIELD.findall, list_typed(inputs)):  # A table may be typed as one text.
        found |= {Input("series", field, True) for field in fields if len(fields) > 1}
    single = ("scalar", "item") if DATA in inputs | options else ("scalar",)
    return frozenset(found | _recast(compute(options), single, "parameter") if options else found)


def _recast(inputs: Inputs, roles: Sequence[str], role: Role) -> Inputs:
    return frozenset(each._replace(role=role) if each.role in roles else each for each in inputs)


def _choose(inputs: Inputs, deciding: Inputs) -> Inputs:
    """A limit that a calculation chose is its result, as the 0 of `max(0, q - df)` is."""
    limits = inputs & _LIMITS if any(each.computed for each in deciding) else _NOTHING
    return (inputs - limits) | compute(limits)


def _is_dataset(inputs: Inputs) -> bool:
    return any(each.role in ("data", "series", "argument", "random") for each in inputs)


class Flow:
    """A tracker of inputs through one conversation's variables and files."""

    def __init__(self) -> None:
        self._files: dict[str, Inputs] = {}
        self._names: dict[str, Inputs] = dict.fromkeys(_LIBRARIES, _NOTHING)
        self._names["random"] = frozenset([RANDOM])
        self._functions: dict[str, bool] = {}
        """Those that the code defines, and whether each prints."""
        self._shown: list[Inputs] = []
        self._conditions = _NOTHING
        """What decides whether, and how often, the present statement runs."""

    def run(self, code: str) -> list[Inputs]:
        """Return the inputs of each value that the code may show; all of it if it is unreadable."""
        self._shown, self._conditions = [], _NOTHING
        try:
            body = _parse_code(code).body
            last = body[-1].value if body and isinstance(body[-1], ast.Expr) else None
            self._trace_block(body[:-1] if last else body, certain=True)
            value = self._trace(last)
            return [*self._shown, value]
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return [quote(code)]

    def read_file(self, path: str) -> Inputs:
        return self._files.get(re.split(r"[/\\]", path.strip())[-1], _NOTHING)

    def write_file(self, path: str, inputs: Inputs) -> None:
        self._files[re.split(r"[/\\]", path.strip())[-1]] = self.read_file(path) | inputs

    def _trace_block(self, body: Iterable[ast.AST], *, certain: bool = False) -> Inputs:
        """Trace statements, and give the inputs of what they return."""
        outer = self._conditions
        returned = _NOTHING.union(*[self._trace_statement(node, certain) for node in body])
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
                    draws = "random" in (getattr(node, "module", None) or each.name).split(".")
                    name = each.asname or each.name.partition(".")[0]
                    self._names[name] = frozenset([RANDOM] if draws else [])
            case ast.FunctionDef(name, args, body):
                outer, first = dict(self._names), len(self._shown)
                self._names |= {arg.arg: frozenset([_ARGUMENT]) for arg in args.args}
                returned = self._trace_block(body).union(*self._shown[first:])
                self._names = outer | {name: returned}
                self._names[name] |= _recast(
                    self._trace_all(args.defaults), ["scalar"], "parameter"
                )
                self._functions[name] = len(self._shown) > first
                del self._shown[first:]
            case ast.For(target, values, body):
                return self._trace_block([ast.comprehension(target, values, [], 0), *body])
            case ast.withitem(value, target) if target:
                self._bind(target, self._trace(value), True)
            case ast.expr() | ast.comprehension():
                self._conditions |= compute(_NOTHING, self._trace(node))
            case ast.stmt() | ast.ExceptHandler() | ast.match_case():
                return self._trace_block(ast.iter_child_nodes(node))
        return _NOTHING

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
                kept = _NOTHING if replace else self._names.get(name, _NOTHING)
                has_number = any(NUMBER.fullmatch(each.text) for each in inputs)
                is_counter = has_number and not _is_dataset(inputs)
                conditions = self._conditions if is_counter else _NOTHING
                self._names[name] = kept | _choose(inputs, conditions) | conditions
            case ast.Tuple(parts) | ast.List(parts):
                for part in parts:
                    self._bind(part, inputs, replace)
            case ast.Subscript(owner) | ast.Attribute(owner) | ast.Starred(owner):
                self._bind(owner, inputs | self._trace(owner), False)

    def _trace_all(self, nodes: Iterable[ast.AST | None]) -> Inputs:
        return _NOTHING.union(*map(self._trace, nodes))

    def _trace(self, node: ast.AST | None) -> Inputs:
        match node:
            case None:
                return _NOTHING
            case ast.Constant(value):
                return quote(str(value))
            case ast.Name(name):  # What the code never defined is the user's: an attached frame.
                return self._names.get(name, frozenset([DATA]))
            case ast.Attribute(value, "random"):
                return self._trace(value) | {RANDOM}
            case ast.Attribute(value, "shape" | "size"):
                return compute(self._trace(value))
            case ast.Compare():
                return compute(_NOTHING, self._trace_all(ast.iter_child_nodes(node)))
            case ast.Subscript(value) | ast.FormattedValue(value):
                return self._trace(value)
            case ast.IfExp(test, one, other):
                condition = compute(_NOTHING, self._trace(test))
                return _choose(self._trace_all([one, other]), condition) | condition
            case ast.List(parts) | ast.Tuple(parts) | ast.Set(parts):
                inputs = self._trace_all(parts)
                numbers = frozenset(
                    i for i in inputs if NUMBER.fullmatch(i.text) and not i.computed
                )
                numbers = numbers if len(parts) > 1 and not _is_numbering(parts) else _NOTHING
                return (inputs - numbers) | _recast(numbers, ["scalar"], "series")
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
                self._bind(target, inputs := _recast(self._trace(value), ["series"], "item"), True)
                return inputs
            case ast.ListComp() | ast.GeneratorExp() | ast.SetComp() | ast.DictComp():
                loops = self._trace_all(node.generators)
                parts = [p for p in ast.iter_child_nodes(node) if isinstance(p, ast.expr)]
                inputs = self._trace_all(parts)
                return inputs if DATA in inputs else inputs | compute(_NOTHING, loops)
        return self._trace_all(ast.iter_child_nodes(node))

    def _trace_operation(self, node: ast.BinOp) -> Inputs:
        """Literals survive adding 0, multiplying by 1, joining and repeating."""
        left, right = self._trace(node.left), self._trace(node.right)
        neutral = 0 if isinstance(node.op, ast.Add | ast.Sub) else 1
        if isinstance(node.right, ast.Constant) and node.right.value == neutral:
            return left
        is_text = isinstance(getattr(node.left, "value", None), str)
        if isinstance(node.op, ast.Mult) and (is_text or isinstance(node.left, ast.List)):
            return left | (_NOTHING if is_text else compute(_recast(right, ["scalar"], "item")))
        texts = (text for text in list_typed(left | right) if not _FILE.fullmatch(text))
        joins = any(not NUMBER.fullmatch(text) for text in texts) and DATA not in left | right
        joins = joins or is_text or any(isinstance(n, ast.List) for n in (node.left, node.right))
        if joins and isinstance(node.op, ast.Add | ast.Mod | ast.Div):
            return left | right | (_NOTHING if is_text else compute(left | right))
        if isinstance(node.op, ast.Pow | ast.Mod):
            return compute(left, right)
        paths = quote(*filter(_FILE.fullmatch, list_typed(left | right)))
        return compute(left | right) | paths

    def _trace_call(self, node: ast.Call) -> Inputs:
        name = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
        is_method = isinstance(node.func, ast.Attribute)
        owner = self._names.get(name, _NOTHING) if isinstance(node.func, ast.Name) else None
        owner = self._trace(node.func) if owner is None else owner
        given, named = list(map(self._trace, node.args)), self._trace_all(node.keywords)
        arguments = named.union(*given)
        texts = list_typed(owner | arguments)
        paths = list(filter(_FILE.fullmatch, texts))
        to_file = any(keyword.arg == "file" for keyword in node.keywords)
        if paths and _WRITING.fullmatch(name) and (name != "print" or to_file):
            for path in paths:
                self.write_file(path, arguments | (owner if name[:3] == "to_" else _NOTHING))
            return _NOTHING
        if name in ("print", "pprint", "display", "write", "info", "warning", "exec", "system"):
            labels = quote(*(text for text in list_typed(arguments) if not NUMBER.fullmatch(text)))
            self._shown += [labels | each for each in given]
            return _NOTHING
        if isinstance(node.func, ast.Attribute) and _STORING.fullmatch(name):
            if getattr(node.func.value, "id", "") not in ("np", "numpy"):
                self._bind(node.func.value, arguments, False)
            return owner | arguments
        slots = {each for each in owner if each.role == "argument"}
        if name in self._functions or (slots and not is_method):
            result = (owner - slots) | (arguments if _ARGUMENT in slots else _NOTHING)
            result |= _apply(name, given, named) if slots - {_ARGUMENT} else _NOTHING
            self._shown += [result] if self._functions.get(name) else []
            return result
        if owner == {RANDOM} or _DRAWING.fullmatch(name):
            return _draw(name, given)
        queries = [text for text in list_typed(arguments) if _parse_query(text)]
        if queries and re.search("sql|query|execute", name):
            return _NOTHING.union(*(trace_query(query, None) for query in queries))
        if _READING.fullmatch(name):  # Its keywords are options, as in `read_csv(path, nrows=5)`.
            read = owner.union(*given, *map(self.read_file, paths))
            is_typed = any(map(self.read_file, paths)) or _is_dataset(compute(read))
            return read if is_typed else read | {DATA}
        if name == "round":
            return owner.union(*given[: not owner])
        if _PASSING.fullmatch(name):
            return owner | (_choose(arguments, arguments) if name in ("max", "min") else arguments)
        if _TAKING_PARAMETERS.fullmatch(name) or (name[:1].isupper() and not given):
            return compute(_NOTHING, arguments)
        result = _apply(name, [owner, *given] if owner else given, named)
        if name == "fit" and isinstance(node.func, ast.Attribute):
            self._bind(node.func.value, result, False)
        if not is_method and name not in self._names and not any(map(NUMBER.fullmatch, texts)):
            result |= {DATA}  # A tool, called as a function.
        return result if _COMPUTING.fullmatch(name) else result | owner


def _apply(name: str, given: list[Inputs], named: Inputs) -> Inputs:
    """The inputs of a function's result. What follows a data set says how to treat it."""
    if not (given and _is_dataset(given[0])):
        return compute(named.union(*given))
    others = _NOTHING.union(*given[1:])
    if _TAKING_LISTS.fullmatch(name):
        named, others = named | others, _NOTHING
    settings = named if DATA in given[0] or _TAKING_LISTS.fullmatch(name) else _NOTHING
    return compute(given[0], others | _recast(settings, ["series"], "scalar") | named - settings)


def _draw(name: str, given: list[Inputs]) -> Inputs:
    """The inputs of random numbers: the data that they resample or model, if any, or chance."""
    first = given[0] if given else _NOTHING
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


@lru_cache(maxsize=256)
def trace_query(sql: str, column: int | None) -> Inputs:
    """Find the inputs of that column, or of any; the whole query if it is unreadable."""
    from sqlglot import exp

    tree = _parse_query(sql)
    if tree is None:
        return quote(sql)
    nodes = list(tree.walk(prune=lambda node: node.key in _FILTERS))
    selects = [n for n in nodes if isinstance(n, exp.Select | exp.Values) and n is not tree]
    inner = _NOTHING.union(*(_trace_sql(each) for node in selects for each in node.expressions))
    own_tables = {cte.alias.lower() for cte in tree.find_all(exp.CTE)} | {""}
    reads = any(table.name.lower() not in own_tables for table in tree.find_all(exp.Table))
    rows = (node for node in selects if not (reads and node.find(exp.Table)))
    cells = (cell.name for row in rows for cell in row.find_all(exp.Literal) if cell.is_number)
    inner |= {Input("series", cell, True) for cell in cells} | ({DATA} if reads else set())
    shown = tree.expressions if isinstance(tree, exp.Select | exp.Values) else []
    names_columns = isinstance(tree, exp.Select) and not any(each.is_star for each in shown)
    if not (names_columns and column is not None and column < len(shown)):
        aliases = quote(*(alias.alias for alias in tree.find_all(exp.Alias)))
        return inner.union(aliases, *map(_trace_sql, shown))
    own = _trace_sql(shown[column])
    if not shown[column].find(exp.Column, exp.Star, exp.Select, exp.AggFunc, exp.Window):
        literals = shown[column].find_all(exp.Literal)
        return own | compute(quote(*(literal.name for literal in literals)))
    return own | (compute(inner) if shown[column].unalias().key == "count" else inner)


@lru_cache(maxsize=256)
def _parse_query(sql: str) -> Any:
    import sqlglot

    if not _QUERY.match(sql):  # sqlglot logs a warning for other statements, such as SHOW.
        return None
    for dialect in ("sqlite", "postgres", "mysql"):
        try:
            return sqlglot.parse_one(sql, dialect=dialect)
        except Exception:  # Odd input makes it raise more than its own errors.
            continue
    return None


def _trace_sql(expression: Any) -> Inputs:
    nodes = list(expression.walk(prune=lambda node: node.key in _FILTERS))
    operands = (n.name for n in nodes if n.key == "literal" and n.parent.key in _SQL_ARITHMETIC)
    drawn = {RANDOM for node in nodes if node.key == "rand"}
    return quote(*_find_unchanged(expression)) | compute(quote(*operands)) | drawn


def _find_unchanged(node: Any) -> Iterator[str]:
    parts = []
    if node.key == "literal" or (node.key == "column" and node.this.args.get("quoted")):
        # SQLite reads an unknown "name" as text. The 0 of COALESCE(SUM(x), 0) is a real result.
        if not (node.name == "0" and node.parent.key == "coalesce"):
            yield node.name
    elif node.key in _SQL_PASSING:
        parts = list(node.iter_expressions())
    elif node.key == "round":
        parts = [node.this]
    elif node.key == "case":
        parts = [*node.args["ifs"], node.args.get("default")]
    elif node.key == "if":
        parts = [node.args.get("true"), node.args.get("false")]
    elif node.key in _SQL_ARITHMETIC:
        neutral = ("0", "0.0") if node.key in ("add", "sub") else ("1", "1.0")
        parts = [node.this] if node.expression.name in neutral else []
    for part in filter(None, parts):
        yield from _find_unchanged(part)
