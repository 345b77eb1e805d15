"""Tracing the literals in Python code or a SQL query that can reach its output unchanged."""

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
_WARNINGS_LOCK = threading.Lock()
_SQL_PASSING = {
    *("alias", "paren", "neg", "cast", "trycast", "abs", "max", "min", "avg", "tuple", "dpipe"),
    *("concat", "format", "anonymous", "upper", "lower", "trim", "groupconcat", "coalesce"),
}
_FILTERS = {"where", "having", "exists", "order", "limit"}


def normalize_path(path: str) -> str:
    """Reduce a path to its file's name, so that all ways to write it compare equal."""
    return re.split(r"[/\\]", path.strip())[-1]


class Flow:
    """A tracker of literals through one conversation's variables and files."""

    def __init__(self) -> None:
        self.files: dict[str, Literals] = {}
        self._names: dict[str, Literals] = {}
        self._functions: set[str] = set()

    def run(self, code: str) -> Literals:
        """Return the literals that this code may print; the whole code if it cannot be parsed."""
        try:
            return self._trace_block(_parse_code(code).body, certain=True)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return frozenset([code])

    def read_file(self, path: str) -> Literals:
        return self.files.get(normalize_path(path), _NOTHING)

    def _trace_block(self, body: Iterable[ast.AST], *, certain: bool = False) -> Literals:
        return _NOTHING.union(*[self._trace_statement(node, certain) for node in body])

    def _trace_statement(self, node: ast.AST, certain: bool) -> Literals:
        match node:
            case ast.Expr(value) | ast.Return(value):
                return self._trace(value)
            case ast.Assign(targets, value):
                for target in targets:
                    self._assign(target, value, certain)
            case ast.AnnAssign(target, _, value) if value:
                self._assign(target, value, certain)
            case ast.AugAssign(ast.Name(name) as target, op, value):
                self._names[name] = self._trace(ast.BinOp(target, op, value))
            case ast.FunctionDef(name, args, body):
                outer = dict(self._names)
                self._names |= {arg.arg: frozenset([_ARGUMENT]) for arg in args.args}
                returned = self._trace_block(body) | self._trace_all(args.defaults)
                self._names = outer | {name: returned}
                self._functions.add(name)
            case ast.For(target, values, body):
                self._bind(target, self._trace(values), True)
                return self._trace_block(body)
            case ast.withitem(value, target) if target:
                self._bind(target, self._trace(value), True)
            case ast.stmt() | ast.ExceptHandler() | ast.match_case():
                return self._trace_block(ast.iter_child_nodes(node))
        return _NOTHING

    def _assign(self, target: ast.expr, value: ast.expr, certain: bool) -> None:
        match target, value:
            case ast.Tuple(names), ast.Tuple(values) if len(names) == len(values):
                for name, literals in zip(names, list(map(self._trace, values)), strict=True):
                    self._bind(name, literals, certain)
            case _:
                self._bind(target, self._trace(value), certain)

    def _bind(self, target: ast.expr, literals: Literals, replace: bool) -> None:
        match target:
            case ast.Name(name):
                self._names[name] = literals if replace else literals | self._trace(target)
            case ast.Tuple(parts) | ast.List(parts):
                for part in parts:
                    self._bind(part, literals, replace)
            case ast.Subscript(owner) | ast.Attribute(owner) | ast.Starred(owner):
                self._bind(owner, literals, False)

    def _trace_all(self, nodes: Iterable[ast.AST | None]) -> Literals:
        return _NOTHING.union(*map(self._trace, nodes))

    def _trace(self, node: ast.AST | None) -> Literals:
        match node:
            case ast.Constant(value):
                return frozenset([str(value)])
            case ast.Name(name):
                return self._names.get(name, _NOTHING)
            case ast.Compare() | ast.Attribute(_, "shape" | "size") | None:
                return _NOTHING
            case ast.Subscript(value) | ast.FormattedValue(value):
                return self._trace(value)
            case ast.IfExp(_, one, other):
                return self._trace_all([one, other])
            case ast.BinOp():
                return self._trace_operation(node)
            case ast.Call():
                return self._trace_call(node)
            case ast.comprehension(target, value) | ast.NamedExpr(target, value):
                self._bind(target, literals := self._trace(value), True)
                return literals if isinstance(node, ast.NamedExpr) else _NOTHING
            case ast.ListComp(item, loops) | ast.GeneratorExp(item, loops):
                return self._trace_all([*loops, item])
        return self._trace_all(ast.iter_child_nodes(node))

    def _trace_operation(self, node: ast.BinOp) -> Literals:
        """Return the literals that survive an operator: adding 0, multiplying by 1 or joining."""
        left, right = self._trace(node.left), self._trace(node.right)
        neutral = 0 if isinstance(node.op, ast.Add | ast.Sub) else 1
        if isinstance(node.right, ast.Constant) and node.right.value == neutral:
            return left
        texts = (each for each in left | right if each != _ARGUMENT and not _FILE.fullmatch(each))
        joins = any(not _NUMBER.fullmatch(each) for each in texts)
        joins = joins or isinstance(node.left, ast.List) or isinstance(node.right, ast.List)
        return left | right if joins and isinstance(node.op, ast.Add | ast.Mod) else _NOTHING

    def _trace_call(self, node: ast.Call) -> Literals:
        name = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
        owner = self._trace(node.func)
        # A reader's keywords are options and not data, as in `read_csv(path, nrows=5)`.
        named = node.keywords if not name.startswith("read_") else []
        arguments = self._trace_all([*node.args, *named])
        if _WRITING.fullmatch(name) and (name != "print" or any(k.arg == "file" for k in named)):
            for path in filter(_FILE.fullmatch, owner | arguments):
                if not _NUMBER.fullmatch(path):
                    self.files[normalize_path(path)] = self.read_file(path) | owner | arguments
            return owner | arguments
        if _STORING.fullmatch(name) and isinstance(node.func, ast.Attribute):
            self._bind(node.func.value, arguments, False)
            return _NOTHING
        if name in self._functions or _ARGUMENT in owner:
            return (owner - {_ARGUMENT}) | arguments if _ARGUMENT in owner else owner
        if name == "round":
            return owner if isinstance(node.func, ast.Attribute) else self._trace_all(node.args[:1])
        if _PASSING.fullmatch(name):
            return owner.union(arguments, *map(self.read_file, arguments))
        return _NOTHING if _COMPUTING.fullmatch(name) else owner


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
def find_sql_literals(sql: str, column: int | None) -> Literals:
    """Find the literals that may fill that column, or any; the whole query if it is unreadable."""
    from sqlglot import exp

    tree = _parse_query(sql)
    if tree is None:
        return frozenset([sql])
    inner = frozenset(
        literal
        for node in tree.walk(prune=lambda node: node.key in _FILTERS)
        if isinstance(node, exp.Select | exp.Values) and node is not tree
        for each in node.expressions
        for literal in _trace_sql(each)
    )
    shown = tree.expressions if isinstance(tree, exp.Select | exp.Values) else []
    own = [frozenset(_trace_sql(each)) for each in shown]
    names_columns = isinstance(tree, exp.Select) and not any(each.is_star for each in shown)
    if names_columns and column is not None and column < len(shown):
        return own[column] if shown[column].unalias().key == "count" else own[column] | inner
    return inner.union(*own, (alias.alias for alias in tree.find_all(exp.Alias)))


@lru_cache(maxsize=256)
def _parse_query(sql: str) -> Any:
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


def _trace_sql(node: Any) -> Iterator[str]:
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
    elif node.key in ("add", "sub", "mul", "div"):
        neutral = ("0", "0.0") if node.key in ("add", "sub") else ("1", "1.0")
        parts = [node.this] if node.expression.name in neutral else []
    for part in filter(None, parts):
        yield from _trace_sql(part)
