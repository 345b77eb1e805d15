"""A pooled estimate as HTML, and as a saved file."""

import os
from pathlib import Path

from research_assistant.display.forest import encode_figure, list_lines, plot_forest
from research_assistant.display.html_templates import render
from research_assistant.display.places import to_data_uri
from research_assistant.errors import SettingsError
from research_assistant.review.pooling.pooled import Pooled
from research_assistant.studies.writing import write_atomically

_SUFFIXES = (".png", ".svg", ".pdf", ".html")


def render_pooled(pooled: Pooled, *, links: bool = True, base: Path | None = None) -> str:
    figure = plot_forest(pooled, links=False, notes=False)
    return render(
        "pooled",
        pooled=pooled,
        lines=list_lines(pooled, links=links, base=base or Path.cwd()),
        picture=to_data_uri("image/png", encode_figure(figure, "png", 200)),
        width=round(figure.get_figwidth() * 100),
    )


def save_pooled(pooled: Pooled, path: str | os.PathLike[str], *, links: bool) -> Path:
    target = Path(path).expanduser().absolute()
    if (suffix := target.suffix.lower()) not in _SUFFIXES:
        raise SettingsError(
            f"Cannot save the plot as `{target.name}`: end its name in one of "
            f"{', '.join(_SUFFIXES)}. For the figures, use `to_frame()`."
        )
    if target.resolve() in {(pooled.folder / e.entry.file).resolve() for e in pooled.effects}:
        raise SettingsError(f"`{path}` is one of the documents. Save under another name.")
    if suffix == ".html":
        body = render_pooled(pooled, links=links, base=target.parent)
        data = f'<!doctype html><meta charset="utf-8"><title>Forest plot</title>{body}'.encode()
    else:
        data = encode_figure(plot_forest(pooled, links=links, base=target.parent), suffix[1:], 300)
    write_atomically(target, data)
    return target
