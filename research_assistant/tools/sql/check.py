"""The guard that lets a SQL statement reach the engine only if it is a single read."""

from __future__ import annotations

import logging
import re
from contextvars import ContextVar
from functools import lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from research_assistant.errors import ToolError

if TYPE_CHECKING:
    from sqlglot import Dialect
    from sqlglot.tokens import Token

MAX_SQL_CHARS = 200_000
READ_ONLY = "The database is read-only, so nothing was changed."

LISTING_PRAGMAS = frozenset(
    {"table_info", "table_xinfo", "table_list", "foreign_key_list", "foreign_key_check"}
    | {"index_list", "index_info", "index_xinfo", "integrity_check", "quick_check"}
)
READABLE_SETTINGS = frozenset(
    {"schema_version", "data_version", "user_version", "read_uncommitted", "foreign_keys"}
    | {"page_size", "page_count", "encoding", "function_list", "collation_list", "module_list"}
    | {"pragma_list", "compile_options", "database_list", "application_id", "freelist_count"}
    | {"journal_mode", "auto_vacuum", "cache_size", "synchronous", "max_page_count", "query_only"}
    | {"busy_timeout", "locking_mode", "temp_store", "recursive_triggers", "automatic_index"}
)

_GAP = r"(?:\s|(?:--|\#)[^\n\r]*|/\*(?!M?!).*?\*/)*+"
_FIRST_WORD = re.compile(rf"{_GAP}(\w+|\(|)", re.DOTALL)
_EXPLAIN = re.compile(
    rf"{_GAP}(?:EXPLAIN|DESCRIBE|DESC)\b(?:\s*\((?!\s*(?:SELECT|WITH|VALUES)\b)[\w\s,]+\)"
    r"|\s+(?:QUERY\s+PLAN|ANALY[SZ]E|VERBOSE|EXTENDED|PARTITIONS|FORMAT\s*=\s*\w+)\b)*",
    re.DOTALL | re.IGNORECASE,
)
_SUMMARIZE = re.compile(rf"{_GAP}SUMMARIZE\b", re.DOTALL | re.IGNORECASE)
_NAME = r"""(?:[\w$%]+|`[^`]+`|"[^"\\]+"|'[^'\\]+')"""
_TABLE_AND_COLUMN = re.compile(rf"\s*{_NAME}(?:\.{_NAME})*(?:\s+{_NAME})?[\s;]*")
_QUERIES = frozenset({"SELECT", "WITH", "VALUES", "TABLE", "FROM", "PIVOT", "UNPIVOT", "("})
_WRITING_WORDS = frozenset({"INSERT", "UPDATE", "DELETE", "MERGE", "INTO"})
# These reach files, other servers or other sessions, or run SQL that is hidden in a string.
_FUNCTIONS = {
    "sqlite": r"load_extension|readfile|writefile|fts3_tokenizer",
    "postgres": r"pg_(read|stat)_(binary_)?file|pg_ls_\w+|pg_file_\w+|pg_logdir_ls|dblink\w*"
    r"|lo_(import|export|creat|create|unlink|put|from_bytea|truncate\w*)|lowrite|set_config"
    r"|nextval|setval|query_to_xml\w*|ts_stat|ts_rewrite|pg_(terminate|cancel)_backend"
    r"|pg_(try_)?advisory_\w+|pg_(create|drop|copy|switch|rotate|reload|backup|import)_\w+"
    r"|pg_(start|stop)_backup|pg_(logical|replication|wal_replay)_\w+|pg_stat_\w*reset\w*"
    r"|pg_promote|pg_notify",
    "mysql": r"load_file|sys_exec|sys_eval|get_lock|nextval|setval",
}
_ELSEWHERE = "|".join(
    [
        *_FUNCTIONS.values(),
        r"read_\w+|\w+_scan|sniff_csv|glob|query|getenv|file|url|s3|remote|executable|bfilename"
        r"|open(rowset|query|datasource)|(xp|utl)_\w+|system\$\w+",
    ]
)

_parsing = ContextVar("parsing", default=False)
# sqlglot logs a warning for syntax that it only half knows.
logging.getLogger("sqlglot").addFilter(lambda record: not _parsing.get())


def read_first_word(sql: str) -> str:
    """A statement's first word in capitals, past any comments."""
    match = _FIRST_WORD.match(sql)
    return match[1].upper() if match else ""


def split_tokens(sql: str, grammar: str) -> list[str]:
    """Return each token as it is written, for SQL that passed `check`. It need not parse."""
    from sqlglot import Dialect

    body = _split_explain(sql, grammar)[1]
    tokens = (Dialect.get(grammar) or Dialect)().tokenize(body)
    return [body[token.start : token.end + 1] for token in tokens]


def blank_explain(sql: str, grammar: str) -> str:
    """The statement in a form that sqlglot can parse, with every name where it was."""
    prefix, body = _split_explain(sql, grammar)
    is_table = prefix and read_first_word(body) not in _QUERIES
    return ("FROM" if is_table else "").ljust(len(prefix)) + body


def parse(sql: str, grammar: str) -> Any:
    """The syntax tree of a statement or a condition; None if sqlglot cannot read it."""
    from sqlglot import Dialect

    parsing = _parsing.set(True)
    try:
        return (Dialect.get(grammar) or Dialect)().parse(sql)[0]
    except Exception:
        return None
    finally:
        _parsing.reset(parsing)


@lru_cache(maxsize=64)
def check(sql: str, grammar: str, dialect: str, guarded: bool) -> str:
    """The statement without its closing semicolon; `ToolError` unless it is a single read."""
    from sqlglot import Dialect, TokenType
    from sqlglot.errors import TokenError

    if len(sql) > MAX_SQL_CHARS:
        raise ToolError(f"The query is over {MAX_SQL_CHARS:,} characters long. Shorten it.")
    if grammar == "mysql" and re.search(r"/\*M?!", sql):
        raise ToolError("The server would run what is in a /*! comment */. Leave it out.")
    prefix, body = _split_explain(sql, grammar)
    reader = (Dialect.get(grammar) or Dialect)()
    try:
        tokens = reader.tokenize(body)
    except TokenError:
        raise ToolError("The query has a quote or comment that is not closed.") from None
    while tokens and tokens[-1].token_type == TokenType.SEMICOLON:
        body = body[: tokens.pop().start]
    if not tokens:
        raise ToolError("The query is empty. Send one SELECT statement.")
    if any(token.token_type == TokenType.SEMICOLON for token in tokens):
        raise ToolError("Send one SQL statement in each call.")
    _check_functions(body, tokens, grammar)
    word = read_first_word(body)
    if word in _QUERIES:
        reads = _is_reading_query(reader, body, tokens, guarded)
    elif word == "PRAGMA":
        reads = grammar == "sqlite" and _is_reading_pragma(tokens)
    elif word == "SHOW":
        reads = guarded or bool(re.fullmatch(r"[\w\s.]+", body))
    else:
        reads = bool(prefix and _TABLE_AND_COLUMN.fullmatch(body))
    if not reads:
        raise ToolError(f"{READ_ONLY} Send one {dialect} SELECT statement.")
    return prefix + body


def _split_explain(sql: str, grammar: str) -> tuple[str, str]:
    """Split off a leading EXPLAIN, after which sqlglot would read the rest as one token."""
    explain = _EXPLAIN.match(sql) or (_SUMMARIZE.match(sql) if grammar == "duckdb" else None)
    return (explain[0], sql[explain.end() :]) if explain else ("", sql)


def _check_functions(sql: str, tokens: list[Token], grammar: str) -> None:
    pattern = _FUNCTIONS.get(grammar, _ELSEWHERE)
    names = [name.text for name, after in pairwise(tokens) if after.text == "("]
    if grammar == "postgres":
        # In PostgreSQL `(argument).function` is a call too, and a name can be spelt in escapes.
        triples = zip(tokens, tokens[1:], tokens[2:], strict=False)
        names += [name.text for a, b, name in triples if a.text + b.text == ")."]
        if re.search(r'\bU&"', sql, re.IGNORECASE):
            raise ToolError('Write names plainly, without U&"…".')
    if grammar == "mysql" and re.search(r"\\|--\S", sql):
        # Where such a string or comment ends depends on the server's settings.
        names += re.findall(r"\w+", sql)
    for name in names:
        if re.fullmatch(pattern, name, re.IGNORECASE):
            raise ToolError(f"{name}() is not allowed: queries get read-only access to the tables.")


def _is_reading_pragma(tokens: list[Token]) -> bool:
    words = [token.text.lower() for token in tokens[1:]]
    name, *argument = (words[2:] if words[1:2] == ["."] else words) or [""]
    return name in LISTING_PRAGMAS or (name in READABLE_SETTINGS and not argument)


def _is_reading_query(reader: Dialect, sql: str, tokens: list[Token], guarded: bool) -> bool:
    from sqlglot import exp

    parsing = _parsing.set(True)
    try:
        trees = [tree for tree in reader.parser().parse(tokens, sql) if tree]
    # Besides ParseError, odd input brings RecursionError and errors from function builders.
    except Exception as error:
        if guarded:
            return not _has_writing_word(sql, tokens)
        raise ToolError(
            "The query could not be parsed, so it cannot be shown to be read-only. "
            f"Write it in plainer SQL. {str(error).splitlines()[0]}"
        ) from None
    finally:
        _parsing.reset(parsing)
    writes = (exp.DML, exp.DDL, exp.Drop, exp.Alter, exp.Command, exp.Into, exp.Lock)
    for node in (node for tree in trees for node in tree.walk()):
        if isinstance(node, (*writes, exp.NextValueFor)):
            return False
        # Some engines read a file whose name stands in for a table's.
        if not guarded and isinstance(node, exp.Table) and re.search(r"[./\\]", node.name):
            return False
    return True


def _has_writing_word(sql: str, tokens: list[Token]) -> bool:
    """Whether unparsed SQL has a word that writes. Quoted text and MySQL's INSERT() don't count."""
    written = [sql[token.start : token.end + 1].upper() for token in tokens]
    return any(
        word in _WRITING_WORDS and (word, after) != ("INSERT", "(")
        for word, after in pairwise([*written, ""])
    )
