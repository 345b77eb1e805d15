"""Finding the values typed into Python code or a SQL query that can come out of it unchanged."""

import ast
import re
import threading
import warnings
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

Literals = frozenset[str]

_NOTHING: Literals = frozenset()
_ARGUMENT = "\0argument"
_PASSING = re.compile(
    "print|pprint|display|str|repr|int|float|abs|format|join|max|min|sorted|reversed|list|tuple|"
    "set|dict|zip|enumerate|next|iter|DataFrame|Series|array|asarray|concat|assign|Decimal|"
    "float64|int64|dumps|loads?|open|Path|StringIO|read_\\w+|reader|DictReader|writer|Markdown|"
    "HTML|tabulate|dedent|eval|exec|system|run|check_output|info|warning|copy|deepcopy"
)
_COMPUTING = re.compile("sum|mean|median|std|var|count|size|nunique|value_counts|corr|index|find")
_STORING = re.compile("append|extend|insert|add|update|setdefault")
_WRITING = re.compile(r"write\w*|dump|savetxt|to_(?:csv|json|excel)|print")
_FILE = re.compile(r"[^\n]{1,200}\.\w{1,8}")
_MAGIC = re.compile(r"^[ \t]*[%!](.*)", re.M)
_NUMBER = re.compile(r"[\d.e+-]+")
_QUIET = threading.Lock()
_SQL_PASSING = {
    *("alias", "paren", "neg", "cast", "trycast", "abs", "max", "min", "avg", "tuple", "dpipe"),
    *("concat", "format", "anonymous", "upper", "lower", "trim", "groupconcat", "coalesce"),
}
_FILTERS = {"where", "having", "exists", "order", "limit"}


def file_key(path: str) -> str:
    """One name for the ways to write a path."""
    return re.split(r"[/\\]", path.strip())[-1]


class Flow:
    """A tracker of typed values through one conversation's variables and files."""

    def __init__(self) -> None:
        self.files: dict[str, Literals] = {}
        self._names: dict[str, Literals] = {}
        self._functions: set[str] = set()

    def run(self, code: str) -> Literals:
        """The typed values that this code may show. All of it, if it cannot be followed."""
        try:
            return self._block(_parsed(code).body, certain=True)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return frozenset([code])

    def _block(self, body: Iterable[ast.AST], *, certain: bool = False) -> Literals:
        return _NOTHING.union(*[self._statement(node, certain) for node in body])

    def _statement(self, node: ast.AST, certain: bool) -> Literals:
        match node:
            case ast.Expr(value) | ast.Return(value):
                return self._value(value)
            case ast.Assign(targets, value):
                for target in targets:
                    self._assign(target, value, certain)
            case ast.AnnAssign(target, _, value) if value:
                self._assign(target, value, certain)
            case ast.AugAssign(ast.Name(name) as target, op, value):
                self._names[name] = self._value(ast.BinOp(target, op, value))
            case ast.FunctionDef(name, args, body):
                outer = dict(self._names)
                self._names |= {arg.arg: frozenset([_ARGUMENT]) for arg in args.args}
                self._names = outer | {name: self._block(body) | self._all(args.defaults)}
                self._functions.add(name)
            case ast.For(target, values, body):
                self._bind(target, self._value(values), True)
                return self._block(body)
            case ast.withitem(value, target) if target:
                self._bind(target, self._value(value), True)
            case ast.stmt() | ast.ExceptHandler() | ast.match_case():
                return self._block(ast.iter_child_nodes(node))
        return _NOTHING

    def _assign(self, target: ast.expr, value: ast.expr, certain: bool) -> None:
        match target, value:
            case ast.Tuple(names), ast.Tuple(values) if len(names) == len(values):
                for name, carried in zip(names, list(map(self._value, values)), strict=True):
                    self._bind(name, carried, certain)
            case _:
                self._bind(target, self._value(value), certain)

    def _bind(self, target: ast.expr, carried: Literals, replace: bool) -> None:
        match target:
            case ast.Name(name):
                self._names[name] = carried if replace else carried | self._value(target)
            case ast.Tuple(parts) | ast.List(parts):
                for part in parts:
                    self._bind(part, carried, replace)
            case ast.Subscript(owner) | ast.Attribute(owner) | ast.Starred(owner):
                self._bind(owner, carried, False)

    def _all(self, nodes: Iterable[ast.AST | None]) -> Literals:
        return _NOTHING.union(*map(self._value, nodes))

    def _value(self, node: ast.AST | None) -> Literals:
        match node:
            case ast.Constant(value):
                return frozenset([str(value)])
            case ast.Name(name):
                return self._names.get(name, _NOTHING)
            case ast.Compare() | ast.Attribute(_, "shape" | "size") | None:
                return _NOTHING
            case ast.Subscript(value) | ast.FormattedValue(value):
                return self._value(value)
            case ast.IfExp(_, one, other):
                return self._all([one, other])
            case ast.BinOp():
                return self._operation(node)
            case ast.Call():
                return self._call(node)
            case ast.comprehension(target, value) | ast.NamedExpr(target, value):
                self._bind(target, carried := self._value(value), True)
                return carried if isinstance(node, ast.NamedExpr) else _NOTHING
            case ast.ListComp(item, loops) | ast.GeneratorExp(item, loops):
                return self._all([*loops, item])
        return self._all(ast.iter_child_nodes(node))

    def _operation(self, node: ast.BinOp) -> Literals:
        """The typed values that survive an operator: by adding 0, multiplying by 1 or joining."""
        left, right = self._value(node.left), self._value(node.right)
        neutral = 0 if isinstance(node.op, ast.Add | ast.Sub) else 1
        if isinstance(node.right, ast.Constant) and node.right.value == neutral:
            return left
        texts = (each for each in left | right if each != _ARGUMENT and not _FILE.fullmatch(each))
        joins = any(not _NUMBER.fullmatch(each) for each in texts)
        joins = joins or isinstance(node.left, ast.List) or isinstance(node.right, ast.List)
        return left | right if joins and isinstance(node.op, ast.Add | ast.Mod) else _NOTHING

    def _call(self, node: ast.Call) -> Literals:
        name = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
        owner = self._value(node.func)
        # Other keywords are options, as in `read_csv(path, nrows=5)`.
        named = node.keywords if not name.startswith("read_") else []
        given = self._all([*node.args, *named])
        if _WRITING.fullmatch(name) and (name != "print" or any(k.arg == "file" for k in named)):
            for path in filter(_FILE.fullmatch, owner | given):
                if not _NUMBER.fullmatch(path):
                    key = file_key(path)
                    self.files[key] = self.files.get(key, _NOTHING) | owner | given
            return owner | given
        if _STORING.fullmatch(name) and isinstance(node.func, ast.Attribute):
            self._bind(node.func.value, given, False)
            return _NOTHING
        if name in self._functions or _ARGUMENT in owner:
            return (owner - {_ARGUMENT}) | given if _ARGUMENT in owner else owner
        if name == "round":
            return owner if isinstance(node.func, ast.Attribute) else self._all(node.args[:1])
        if _PASSING.fullmatch(name):
            return owner.union(given, *(self.files.get(file_key(each), ()) for each in given))
        return _NOTHING if _COMPUTING.fullmatch(name) else owner


@lru_cache(maxsize=256)
def _parsed(code: str) -> ast.Module:
    # Parsing warns of a model's "\d" in a plain string, and the filters are global.
    with _QUIET, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return ast.parse(code)
        except SyntaxError:
            return ast.parse(_MAGIC.sub(lambda line: repr(line[1]), code))


def typed_in(sql: str, column: int | None) -> frozenset[str]:
    """The literals that may fill that column, or any. The whole query, if it cannot be read."""
    columns, anywhere = _literals(sql)
    if column is not None and column < len(columns):
        return columns[column]
    return anywhere


@lru_cache(maxsize=256)
def _literals(sql: str) -> tuple[tuple[frozenset[str], ...], frozenset[str]]:
    from sqlglot import exp

    tree = _parsed_query(sql)
    if tree is None:
        return (), frozenset([sql])
    inner = frozenset(
        literal
        for node in tree.walk(prune=lambda node: node.key in _FILTERS)
        if isinstance(node, exp.Select | exp.Values) and node is not tree
        for each in node.expressions
        for literal in _carried(each)
    )
    shown = tree.expressions if isinstance(tree, exp.Select | exp.Values) else []
    own = [frozenset(_carried(each)) for each in shown]
    anywhere = inner.union(*own, (alias.alias for alias in tree.find_all(exp.Alias)))
    if not isinstance(tree, exp.Select) or any(each.is_star for each in shown):
        return (), anywhere
    counts = [each.unalias().key == "count" for each in shown]
    return tuple(o if n else o | inner for o, n in zip(own, counts, strict=True)), anywhere


def _parsed_query(sql: str) -> Any:
    import sqlglot

    # sqlglot logs a warning for other statements, such as SHOW.
    if sql.lstrip()[:4].lower() not in ("sele", "with", "valu") and sql.lstrip()[:1] not in "(-/":
        return None
    for dialect in ("sqlite", "postgres", "mysql"):
        try:
            return sqlglot.parse_one(sql, dialect=dialect)
        except Exception:  # Odd input makes it raise more than its own errors.
            continue
    return None


def _carried(node: Any) -> Iterator[str]:
    parts = []
    if node.key == "literal" or (node.key == "column" and node.this.args.get("quoted")):
        # SQLite reads an unknown "name" as text. COALESCE(SUM(x), 0) is a true zero.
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
    elif node.key in ("add", "sub", "mul", "div"):
        neutral = ("0", "0.0") if node.key in ("add", "sub") else ("1", "1.0")
        parts = [node.this] if node.expression.name in neutral else []
    for part in filter(None, parts):
        yield from _carried(part)
