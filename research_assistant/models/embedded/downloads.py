"""List and download a Hugging Face repository's files, reporting to a listener."""

import io
import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from research_assistant.errors import ModelError, import_extra
from research_assistant.events import Listener, Progress
from research_assistant.settings import read_environment

_TIMEOUT_SECONDS = 30
_HUB = "https://huggingface.co"


def get_cache_folder() -> Path:
    """Where this user's models, and the prompts that they have read, are kept."""
    cache = Path(read_environment().get("XDG_CACHE_HOME", "~/.cache")).expanduser().absolute()
    return cache / "research-assistant"


def fetch_files(name: str, files: Sequence[str], kind: str, listener: Listener) -> list[Path]:
    """The paths of a small model's files. The hub is asked only if they are not all on disk."""
    folder = get_cache_folder() / kind / name.replace("/", "--")
    paths = [folder / file for file in files]
    if all(path.is_file() for path in paths):
        return paths
    return Repository(name).download(files, folder, listener)


class Repository:
    """One model on the hub. Every failure is a ModelError."""

    def __init__(self, name: str) -> None:
        self.name = name
        with warnings.catch_warnings():  # tqdm warns in a notebook that has no widgets.
            warnings.filterwarnings("ignore", "IProgress not found")
            import_extra("tqdm.auto", "local")
        self._hub = import_extra("huggingface_hub", "local")
        # huggingface_hub knows nothing of `.env`, and reads most variables only as it is imported.
        environment = read_environment()
        endpoint = environment.get("HF_ENDPOINT", "").rstrip("/") or None
        self._api = self._hub.HfApi(endpoint=endpoint, token=environment.get("HF_TOKEN"))
        # Xet fetches a large file from Hugging Face's own servers, whatever the mirror.
        switch = environment.get("HF_HUB_DISABLE_XET", str(endpoint not in (None, _HUB)))
        self._avoids_xet = switch.upper() in self._hub.constants.ENV_VARS_TRUE_VALUES

    def files(self) -> list[str]:
        with self._guard_request():
            info = self._api.model_info(self.name, timeout=_TIMEOUT_SECONDS)
        return sorted(file.rfilename for file in info.siblings or [])

    def download(self, files: Sequence[str], folder: Path, listener: Listener) -> list[Path]:
        """The files' paths: in Hugging Face's own cache if it has them, or else in `folder`."""
        cached = {file: self._hub.try_to_load_from_cache(self.name, file) for file in files}
        paths = {file: path for file, path in cached.items() if isinstance(path, str)}
        with self._guard_request():
            sizes = {file: self._fetch_size(file) for file in files if file not in paths}
        if sizes:
            meter = _ByteCounter(f"Downloading {self.name}", sum(sizes.values()), listener)
            try:
                for file, size in sizes.items():
                    meter.report()
                    with self._guard_request():
                        paths[file] = self._api.hf_hub_download(
                            self.name, file, local_dir=folder, tqdm_class=meter.make_bar_class()
                        )
                    meter.count_file(size)
            finally:
                meter.report(finished=True)
        return [Path(paths[file]) for file in files]

    def _fetch_size(self, file: str) -> int:
        # Some mirrors leave sizes out of the listing.
        url = self._hub.hf_hub_url(self.name, file, endpoint=self._api.endpoint)
        return int(self._api.get_hf_file_metadata(url=url, timeout=_TIMEOUT_SECONDS).size or 0)

    @contextmanager
    def _guard_request(self) -> Iterator[None]:
        logger = logging.getLogger("huggingface_hub")
        constants = self._hub.constants
        level, avoided_xet = logger.level, constants.HF_HUB_DISABLE_XET
        logger.setLevel(logging.CRITICAL)
        constants.HF_HUB_DISABLE_XET = avoided_xet or self._avoids_xet
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", module="huggingface_hub")
                yield
        except Exception as error:  # The hub client, its HTTP library and Xet share no base class.
            raise ModelError(f"Can't fetch {self.name}: {_explain(error)}") from error
        finally:
            logger.setLevel(level)
            constants.HF_HUB_DISABLE_XET = avoided_xet


def _explain(error: Exception) -> str:
    response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
    status = getattr(response, "status_code", None)
    if status in (401, 403, 404):
        return f"the hub answered {status}. Check the name; a gated model also needs HF_TOKEN."
    cause = (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
    return f"{cause}. Check the connection and free disk space, or set HF_ENDPOINT to a mirror."


class _ByteCounter:
    """The progress of a download, counted in bytes over several files."""

    def __init__(self, task: str, total: int, listener: Listener) -> None:
        self._task, self._total, self._listener = task, total, listener
        self._before = self._current = 0

    def count_file(self, size: int) -> None:
        self._before, self._current = self._before + size, 0

    def report(self, current: int = 0, *, finished: bool = False) -> None:
        self._current = max(self._current, current)
        done, total = self._before + self._current, self._total or None
        done = min(done, total or done)
        self._listener(
            Progress(task=self._task, done=done, total=total, unit="bytes", finished=finished)
        )

    def make_bar_class(self) -> type:
        """Make a silent tqdm class that reports here. The hub client has no other progress hook."""
        report = self.report
        tqdm: Any = import_extra("tqdm", "local").tqdm

        class Bar(tqdm):
            def __init__(self, *args: Any, **options: Any) -> None:
                options.pop("name", None)
                super().__init__(*args, **options | {"file": io.StringIO(), "disable": False})

            def display(self, *args: Any, **options: Any) -> None:
                report(int(self.n))

            def close(self) -> None:
                self.disable = True

        return Bar
