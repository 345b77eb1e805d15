"""Find a model's GGUF file, downloading or converting it the first time."""

import json
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from filelock import FileLock, Timeout

from research_assistant.errors import ModelError, import_extra
from research_assistant.events import Listener, Notice, ignore
from research_assistant.models.embedded import convert
from research_assistant.models.embedded.downloads import Repository, get_cache_folder
from research_assistant.models.embedded.machine import GIB, measure_machine

PREFERRED = "Qwen/Qwen3-4B-GGUF:Q4_K_M"
FALLBACK = "HuggingFaceTB/SmolLM3-3B:Q4_0"
SMALLEST = "HuggingFaceTB/SmolLM2-1.7B-Instruct:Q8_0"
_DEFAULTS = (PREFERRED, FALLBACK, SMALLEST)
"""What "local" may mean, best first."""
_PREFERRED_BYTES = 4.6 * GIB
"""Its weights, and 2.25 GiB for one slot of 16,384 tokens. The others need about 3 GiB."""

_FORMAT = "v1"
_QUANTS_BY_PREFERENCE = ("Q4_K_M", "Q4_K_S", "Q5_K_M", "Q4_0", "Q6_K", "Q8_0")
_HUB_SPEC = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?::(\w+))?", re.ASCII)
_QUANT = re.compile(r"(?<![A-Z0-9])([IT]?Q\d(?:_[A-Z0-9]{1,3})*|B?FP?(?:16|32))(?![A-Z0-9])")
_PART = re.compile(r"-\d{5}-of-\d{5}(?=\.gguf$)")


@dataclass(frozen=True)
class Weights:
    """A model that is on disk."""

    name: str
    """With "local:" before it, this names the same model again."""
    path: Path

    def measure(self) -> int:
        """The bytes of its file, or of all its parts."""
        name = _PART.sub("", self.path.name)
        parts = self.path.parent.iterdir() if name != self.path.name else [self.path]
        return sum(part.stat().st_size for part in parts if _PART.sub("", part.name) == name)


def find_cached_weights(spec: str) -> Weights | None:
    """The model that `fetch_weights` would give, if it is already on disk."""
    if not spec:
        return next(filter(None, map(find_cached_weights, (*_list_defaults(), PREFERRED))), None)
    if _is_file(spec):
        path = Path(spec).expanduser().absolute()
        return Weights(str(path), path) if path.is_file() else None
    repo, quant = _parse(spec)
    try:
        record = json.loads(_get_record_path(repo, quant).read_bytes())
        paths = [_get_folder(repo) / file for file in record["files"]]
        return Weights(record["name"], paths[0]) if all(map(Path.is_file, paths)) else None
    except (OSError, ValueError, LookupError, TypeError):
        return None


def fetch_weights(spec: str, listener: Listener) -> Weights:
    """The model for what follows "local:". Uses the network only if it is not yet on disk."""
    # Check this first, so that a missing package is reported before a download of gigabytes.
    import_extra("xllamacpp", "local")
    if not spec:
        return _fetch_default(listener)
    if weights := find_cached_weights(spec):
        return weights
    if _is_file(spec):
        raise ModelError(f"There is no model file at {Path(spec).absolute()}. Check the path.")
    repo, quant = _parse(spec)
    try:
        with _lock(repo, listener):
            return find_cached_weights(spec) or _install(Repository(repo), quant, listener)
    except OSError as error:
        raise ModelError(
            f"Can't store {repo} in {_get_folder(repo)}: {error}. "
            "Make room, or set XDG_CACHE_HOME to another folder."
        ) from error


def _list_defaults() -> tuple[str, ...]:
    """The defaults that suit this machine's memory, best first."""
    return _DEFAULTS if measure_machine().model_bytes >= _PREFERRED_BYTES else _DEFAULTS[1:]


def _fetch_default(listener: Listener) -> Weights:
    """Return the best default model that is already on disk. If none is, download the best."""
    defaults, weights = _list_defaults(), find_cached_weights("")
    cramped = f"This machine has little memory for {PREFERRED}"
    if weights:
        if weights.name not in defaults:
            listener(Notice(f'{cramped}. If it is slow, use the model "local:{FALLBACK}".'))
        elif better := defaults[: defaults.index(weights.name)]:
            names = " or ".join(f'"local:{name}"' for name in better)
            advice = f"For better answers, download a larger one with the model {names}."
            listener(Notice(f"Using the small model {weights.name}. {advice}"))
        return weights
    if PREFERRED not in defaults:
        listener(Notice(f"{cramped}. Using the smaller {FALLBACK} instead."))
    for name, smaller in pairwise(defaults):
        try:
            return fetch_weights(name, listener)
        except ModelError as error:
            listener(Notice(f"{error} Using the smaller {smaller} instead."))
    return fetch_weights(SMALLEST, listener)


def _is_file(spec: str) -> bool:
    return spec.lower().endswith(".gguf")


def _parse(spec: str) -> tuple[str, str]:
    match = _HUB_SPEC.fullmatch(spec)
    if not match:
        raise ModelError(
            f'"local:{spec}" names no model. After "local:", give the path of a .gguf file or '
            f'a Hugging Face repository, as in "local:{PREFERRED}".'
        )
    return match[1], (match[2] or "").upper()


def _get_folder(repo: str) -> Path:
    return get_cache_folder() / "models" / _FORMAT / repo.replace("/", "--")


def _get_record_path(repo: str, quant: str) -> Path:
    return _get_folder(repo) / f"{quant or 'default'}.json"


@contextmanager
def _lock(repo: str, listener: Listener) -> Iterator[None]:
    folder = _get_folder(repo)
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / "lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        listener(Notice(f"Waiting for another download of {repo} to finish."))
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _install(repo: Repository, asked: str, listener: Listener) -> Weights:
    files = repo.files()
    choices = _group_by_quant(files)
    quant = _choose(repo.name, choices, asked) if choices else asked or convert.QUANTS[0]
    name = f"{repo.name}:{quant}" if quant else repo.name
    weights = find_cached_weights(name)
    if weights:
        record = _get_record_path(repo.name, quant).read_text(encoding="utf-8")
    else:
        folder = _get_folder(repo.name)
        if choices:
            paths = repo.download(choices[quant], folder, listener)
        else:
            paths = [_convert(repo, files, quant, listener)]
        stored = [str(p.relative_to(folder) if p.is_relative_to(folder) else p) for p in paths]
        weights, record = Weights(name, paths[0]), json.dumps({"name": name, "files": stored})
    for key in {quant, asked}:
        partial = _get_record_path(repo.name, key).with_suffix(".partial")
        partial.write_text(record, encoding="utf-8")
        partial.replace(_get_record_path(repo.name, key))
    return weights


def _group_by_quant(files: list[str]) -> dict[str, list[str]]:
    """Each quantisation's files: one, or the parts of a split one."""
    models: dict[str, list[str]] = {}
    for file in files:
        if _is_file(file) and not re.search("mmproj|imatrix", Path(file).name.lower()):
            models.setdefault(_PART.sub("", file), []).append(file)
    choices: dict[str, list[str]] = {}
    for model in sorted(models, key=len):
        quants = _QUANT.findall(model.upper())
        choices.setdefault(quants[-1] if quants else "", models[model])
    return choices


def _choose(repo: str, choices: dict[str, list[str]], asked: str) -> str:
    for quant in [asked] if asked else _QUANTS_BY_PREFERENCE:
        if quant in choices:
            return quant
    if not asked and len(choices) == 1:
        return next(iter(choices))
    found = ", ".join(sorted(quant or files[0] for quant, files in choices.items()))
    raise ModelError(
        f"{repo} has no {asked or _QUANTS_BY_PREFERENCE[0]} file (found {found}). "
        f'Name one that it has, as in "local:{repo}:QUANT".'
    )


def _convert(repo: Repository, files: list[str], quant: str, listener: Listener) -> Path:
    shards = [file for file in files if re.fullmatch(r"model[^/]*\.safetensors", file)]
    small = [*convert.DESCRIPTION_FILES, *(f for f in convert.OPTIONAL_FILES if f in files)]
    target = _get_folder(repo.name) / f"{Path(repo.name).name}-{quant}.gguf"
    sources = target.parent / "sources"
    try:
        if not shards or not set(small) <= set(files):
            raise ValueError("it has neither GGUF files nor safetensors with a tokenizer")
        if quant not in convert.QUANTS:
            raise ValueError(f"safetensors convert to {' or '.join(convert.QUANTS)}, not {quant}")
        description = dict(zip(small, repo.download(small, sources, ignore), strict=True))
        converter = convert.Converter(description, quant)
        paths = repo.download(shards, sources, listener)
        converter.write(paths, target, f"Converting {repo.name}", listener)
    except (ValueError, LookupError) as error:
        cause = f"its files are incomplete ({error})" if isinstance(error, LookupError) else error
        raise ModelError(
            f"Can't use {repo.name}: {cause}. Name a repository with GGUF files of this model."
        ) from error
    shutil.rmtree(sources, ignore_errors=True)
    return target
