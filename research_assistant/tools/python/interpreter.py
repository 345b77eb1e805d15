"""The Python that a kernel runs on: ours or the user's, with its packages and its paths."""

import functools
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.machinery import PathFinder
from pathlib import Path

from research_assistant.errors import SettingsError

ANALYSIS = ("scipy", "statsmodels", "sklearn", "seaborn", "pyarrow", "wordcloud", "qrcode")
"""The modules of the `analysis` extra."""
_USEFUL = (
    *("pandas", "numpy", "matplotlib", *ANALYSIS, "openpyxl", "plotly", "sympy", "networkx"),
    *("polars", "duckdb", "xarray", "geopandas", "lifelines", "xgboost", "torch", "Bio", "rdkit"),
)
_INSTEAD = {"jieba": "rjieba", "plotly": "matplotlib", "seaborn": "matplotlib"}
_MISSING = re.compile(
    r"(?:No module named|optional dependency|`Import) '?([A-Za-z_]\w*)['` ]|requires the (\w+)",
    re.IGNORECASE,
)
# Granting all of /usr or a prefix would expose projects in /usr/src or beside `pyvenv.cfg`.
_SYSTEM = """
    /bin /lib /lib64 /usr/bin /usr/lib /usr/lib64 /usr/libexec /usr/local/bin /usr/local/lib
    /usr/share/fonts /usr/local/share/fonts /usr/share/fontconfig /usr/share/zoneinfo
    /usr/share/matplotlib /var/cache/fontconfig /etc/alternatives /etc/fonts /etc/ld.so.cache
    /etc/localtime /etc/mime.types /sys/devices/system/cpu /nix/store
"""
_IN_PREFIX = ("bin", "lib", "lib64", "pyvenv.cfg", "share/zoneinfo", "share/proj", "share/gdal")
_INSPECT_SCRIPT = (
    "import json, sys; print(json.dumps([sys.version_info[:2], sys.executable, sys.path, "
    "[sys.prefix, sys.exec_prefix, sys.base_prefix, sys.base_exec_prefix]]))"
)


@dataclass(frozen=True)
class Interpreter:
    """A Python program and where its packages are."""

    executable: str
    prefixes: tuple[str, ...]
    package_folders: tuple[str, ...]
    """The folders that packages are installed in."""
    modules: tuple[Path, ...]
    """Modules from elsewhere on its path, listed one by one as their folders may hold a `.env`."""

    def has(self, module: str) -> bool:
        elsewhere = any(path.name.partition(".")[0] == module for path in self.modules)
        return elsewhere or PathFinder.find_spec(module, list(self.package_folders)) is not None

    @functools.cached_property
    def useful_packages(self) -> str:
        """Those of the usual packages for analysis that it has."""
        return ", ".join(filter(self.has, _USEFUL)) or "only the standard library"

    def advise(self, error: str) -> tuple[str, str]:
        """For an import that failed: what the model should use, and what the user can install."""
        found = _MISSING.search(error) if re.search("Import|ModuleNotFound", error) else None
        if not found:
            return "", ""
        module = found[1] or found[2]
        other = _INSTEAD.get(module, "")
        use = other if other and self.has(other) else f"what is here: {self.useful_packages}"
        if module in ANALYSIS and self.executable == sys.executable:
            fix = 'In the project\'s folder, run: pip install ".[analysis]"'
        else:
            package = {"sklearn": "scikit-learn"}.get(module, module)
            fix = f"If you know and want it, run: {self.executable} -m pip install {package}"
        return (
            f"Code cannot install packages. Use {use}.",
            f"The model's code wanted `{module}`, which is not installed. {fix}",
        )

    def list_runtime_paths(self, *more: Path) -> tuple[str, ...]:
        """List the paths that it needs in order to run, with none inside another."""
        paths = {*map(Path, [*_SYSTEM.split(), *self.package_folders]), *self.modules, *more}
        paths |= {Path(prefix, part) for prefix in self.prefixes for part in _IN_PREFIX}
        program = Path(self.executable)
        while program.is_symlink() and program not in paths:
            paths.add(program)
            program = Path(os.path.normpath(program.parent / program.readlink()))
        paths = {path for path in (*paths, program) if os.access(path, os.F_OK)}
        paths |= {path.resolve() for path in paths}
        return tuple(sorted(str(path) for path in paths if paths.isdisjoint(path.parents)))


def find_interpreter(setting: str | None = None, workspace: Path | None = None) -> Interpreter:
    """The `python` setting, which names a program or an environment's folder; else this Python."""
    extra = [path for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path]
    if setting is None:
        ours = sys.prefix, sys.exec_prefix, sys.base_prefix, sys.base_exec_prefix
        installed = filter(_is_for_packages, sys.path)
        return _build_interpreter(sys.executable, ours, [*installed, *extra], workspace)
    executable, prefixes, folders = _inspect(setting)
    own = [f for f in folders if _is_for_packages(f) or not f.startswith(prefixes)]
    interpreter = _build_interpreter(executable, prefixes, [*own, *extra], workspace)
    if not interpreter.has("ipykernel"):
        raise SettingsError(
            f"The `python` environment needs ipykernel. Run: {executable} -m pip install ipykernel"
        )
    return interpreter


def _inspect(setting: str) -> tuple[str, tuple[str, ...], list[str]]:
    path = Path(setting).expanduser()
    program = shutil.which(path / "bin" / "python" if path.is_dir() else path)
    try:
        command = [program or str(path), "-I", "-c", _INSPECT_SCRIPT]
        said = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, timeout=60)
        version, executable, folders, prefixes = json.loads(said.stdout.splitlines()[-1])
    except (OSError, ValueError, IndexError, subprocess.TimeoutExpired):
        raise SettingsError(
            f"`python` ({setting}) is not a Python that runs. Pass its program, such as "
            ".venv/bin/python, or its environment's folder."
        ) from None
    if version < [3, 11]:
        raise SettingsError(f"`python` is Python {version[0]}.{version[1]}. Use 3.11 or later.")
    return executable, tuple(prefixes), folders


def _build_interpreter(
    executable: str, prefixes: tuple[str, ...], path: Iterable[str], workspace: Path | None
) -> Interpreter:
    folders = [Path(folder).absolute() for folder in dict.fromkeys(path) if Path(folder).is_dir()]
    whole = [folder for folder in folders if _is_for_packages(str(folder))]
    modules = [
        entry
        for folder in folders
        if folder not in whole and os.access(folder, os.R_OK)
        for entry in sorted(folder.iterdir())
        if _is_module(entry) and not (workspace and _is_overlapping(entry.resolve(), workspace))
    ]
    return Interpreter(executable, prefixes, tuple(map(str, whole)), tuple(modules))


def _is_for_packages(folder: str) -> bool:
    return Path(folder).name in ("site-packages", "dist-packages")


def _is_module(path: Path) -> bool:
    if path.name.startswith("."):
        return False
    if path.suffix in (".py", ".so", ".dist-info", ".libs"):
        return True
    return os.path.isfile(path / "__init__.py") and not any(path.glob(".env*"))  # noqa: PTH113


def _is_overlapping(path: Path, workspace: Path) -> bool:
    """Whether granting the path could show a hidden file of the workspace, now or later."""
    return path.is_dir() and (path.is_relative_to(workspace) or workspace.is_relative_to(path))
