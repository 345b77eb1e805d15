"""The version of a user's function or tool: a digest of its code and of the values that it uses.

The compiled code is read and not the source, which may have been edited since it was loaded.
"""

import dis
import hashlib
import os
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from langchain_core.tools import BaseTool

_INSTALLED = (
    sysconfig.get_path("stdlib"),
    *site.getsitepackages(),
    site.getusersitepackages(),
    f"{Path(__file__).parents[1]}{os.sep}",
)
_PLAIN = str | bytes | int | float | complex | PurePath | None
_CHANGING_METHODS = frozenset(
    {"add", "append", "clear", "extend", "insert", "pop", "remove", "setdefault", "update"}
)


def hash_code(thing: object) -> str:
    """A digest that changes with the function's body, its helpers and the constants they name.

    Installed libraries are not followed. A value that the code itself may change, such as a count
    of its calls, is left out.
    """
    return hashlib.sha256("\n".join(_describe(thing, set())).encode(errors="replace")).hexdigest()


def _describe(thing: Any, seen: set[int]) -> Iterator[str]:
    if isinstance(thing, _PLAIN):
        yield repr(thing)
    elif isinstance(thing, set | frozenset):
        yield from sorted(part for item in thing for part in _describe(item, seen))
    elif isinstance(thing, tuple):
        yield from (part for item in thing for part in _describe(item, seen))
    elif id(thing) not in seen:
        seen.add(id(thing))
        for part in _list_parts(thing):
            yield from _describe(part, seen)


def _list_parts(thing: Any) -> list[Any]:
    """What an object's behaviour depends on."""
    if isinstance(thing, Mapping):
        return [*thing.keys(), *thing.values()]
    if isinstance(thing, list):
        return thing
    if isinstance(thing, CodeType):
        return [thing.co_code, thing.co_names, thing.co_consts]
    if isinstance(thing, MethodType):
        return [thing.__func__, thing.__self__]
    if isinstance(thing, partial):
        return [thing.func, thing.args, thing.keywords]
    if is_own_function(thing):
        return list_used_values(thing)
    if isinstance(thing, type):
        return _list_methods(thing)
    if (pd := sys.modules.get("pandas")) and isinstance(thing, pd.DataFrame | pd.Series):
        try:
            return [str(thing.dtypes), pd.util.hash_pandas_object(thing).to_numpy().tobytes()]
        except TypeError:  # Cells that are lists, say.
            return [thing.to_csv()]
    if (np := sys.modules.get("numpy")) and isinstance(thing, np.ndarray | np.generic):
        return [repr(thing.tolist()) if thing.dtype.hasobject else thing.tobytes()]
    fields = getattr(thing, "__dict__", {})
    wrappers = ("func", "coroutine") if isinstance(thing, BaseTool) else ("__wrapped__",)
    methods = _list_methods(type(thing))
    codes = [method.__code__ for method in methods]
    return [*map(fields.get, wrappers), *methods, *_select_constants(fields, codes)]


def is_own_function(thing: object) -> bool:
    """Whether it is a function of the user's, and not of an installed library."""
    return isinstance(thing, FunctionType) and not thing.__code__.co_filename.startswith(_INSTALLED)


def list_used_values(function: FunctionType) -> list[Any]:
    """A function's code and defaults, and the values outside it that it uses and cannot change."""
    code, values = function.__code__, dict(function.__globals__)
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # The variable has no value yet.
            values[name] = cell.cell_contents
    used = _select_constants(values, [code])
    for module in [each for each in used if isinstance(each, ModuleType) and _is_own(each)]:
        used += _select_constants(vars(module), [code])
    return [code, function.__defaults__, function.__kwdefaults__, *used]


def _list_methods(kind: type) -> list[FunctionType]:
    own = (each for each in kind.__mro__ if _is_own(sys.modules.get(each.__module__)))
    members = (getattr(m, "__func__", m) for each in own for m in vars(each).values())
    functions = (member for member in members if isinstance(member, FunctionType))
    return [each for each in functions if not each.__code__.co_filename.startswith(_INSTALLED)]


def _is_own(module: ModuleType | None) -> bool:
    """Whether it is the user's, as a notebook's `__main__` is."""
    path = getattr(module, "__file__", None) or ""
    is_main = getattr(module, "__name__", "") == "__main__"
    return is_main or bool(path and not path.startswith(_INSTALLED))


def _select_constants(values: Mapping[str, Any], codes: list[CodeType]) -> list[Any]:
    """Those of the values that the code names, and has no way to change."""
    steps = [step for code in codes for step in _list_instructions(code)]
    named = [step for step in steps if step.opcode in (*dis.hasname, *dis.hasfree)]
    changed = {step.argval for step in named if step.opname.startswith("STORE_")}
    # In `cache[key] = x` and `log.append(x)`, the change starts where the name does.
    changes = [step for step in steps if step.opname == "STORE_SUBSCR"]
    changes += [step for step in named if step.argval in _CHANGING_METHODS]
    places = set(map(_get_start, changes))
    changed |= {step.argval for step in named if _get_start(step) in places}
    return [values[name] for name in sorted(values.keys() & {s.argval for s in named} - changed)]


def _get_start(step: dis.Instruction) -> object:
    return step.positions and (step.positions.lineno, step.positions.col_offset)


def _list_instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """The code's instructions, with those of the functions in it but not those of `__init__`."""
    if code.co_name != "__init__":
        yield from dis.get_instructions(code)
    for inner in (each for each in code.co_consts if isinstance(each, CodeType)):
        yield from _list_instructions(inner)
