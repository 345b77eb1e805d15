"""The files and the database that one job of a study has to itself."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class RowInputs:
    """What a question's row gives it. By default, nothing."""

    files: tuple[str, ...] = ()
    """Absolute paths."""
    database: str = field(default="", repr=False)
    """A path or a URL, with its password."""
    key: str = ""
    """What tells it from the same question with other inputs."""

    def locate(self, input_name: str) -> str:
        """An input's name for `Versions`. A run notes a file by name alone, as folders move."""
        paths = (
            f"upload {path}" for path in self.files if input_name == f"upload {Path(path).name}"
        )
        return next(paths, input_name)
