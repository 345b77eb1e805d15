"""An installed font for the Chinese, Japanese and Korean text that matplotlib's own lacks."""

import functools
import subprocess
from dataclasses import dataclass
from pathlib import Path

_FOLDERS = ("/usr/share/fonts", "/usr/local/share/fonts", "/System/Library/Fonts", "~/.fonts")
_FAMILIES_BY_FILE = {
    "NotoSansCJK-Regular.ttc": "Noto Sans CJK JP",
    "wqy-microhei.ttc": "WenQuanYi Micro Hei",
    "wqy-zenhei.ttc": "WenQuanYi Zen Hei",
    "Arial Unicode.ttf": "Arial Unicode MS",
    "Hiragino Sans GB.ttc": "Hiragino Sans GB",
}


@dataclass(frozen=True)
class Font:
    """An installed font's family name and file."""

    family: str
    path: Path


@functools.cache
def find_font() -> Font | None:
    """The font that figures fall back on; None when no such font is installed."""
    return _ask_fontconfig() or _search_folders()


def _ask_fontconfig() -> Font | None:
    # Older matplotlib reads only the first face of a collection.
    command = ["fc-list", "--format", "%{family[0]}\t%{file}\n", ":lang=zh-cn:index=0:outline=true"]
    try:
        listed = subprocess.run(command, capture_output=True, timeout=10).stdout
    except (OSError, subprocess.TimeoutExpired):
        return None
    rows = sorted(line.split("\t", 1) for line in listed.decode(errors="replace").splitlines())
    fonts = [Font(family, Path(path)) for family, path in rows]
    return min(fonts, key=lambda font: font.path.name not in _FAMILIES_BY_FILE, default=None)


def _search_folders() -> Font | None:
    for folder in _FOLDERS:
        for path in sorted(Path(folder).expanduser().rglob("*.tt[cf]")):
            if path.name in _FAMILIES_BY_FILE:
                return Font(_FAMILIES_BY_FILE[path.name], path)
    return None
