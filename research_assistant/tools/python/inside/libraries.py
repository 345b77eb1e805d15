"""Adjustments to libraries, each made when its library is imported, as they are slow to load."""

import functools
import importlib.machinery
import itertools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

# A font for Chinese, if one is installed. wordcloud reads FONT_PATH by itself.
_FONT_FILE, _FONT_FAMILY = os.environ.get("FONT_PATH"), os.environ.get("FONT_FAMILY")


def _print_plain_numbers(numpy: Any) -> None:
    if not numpy.__version__.startswith("1."):
        numpy.set_printoptions(legacy="1.25")  # 5.5, not np.float64(5.5)


def _seed_generators(seed: int, random: Any) -> None:
    """Seed NumPy's random numbers, so that a saved notebook draws the same ones."""
    random.seed(seed)
    create, seeds, process = random.default_rng, random.SeedSequence(seed), os.getpid()

    @functools.wraps(create)
    def default_rng(seed: Any = None) -> Any:
        # Forks would each be given the same numbers.
        return create(seeds.spawn(1)[0] if seed is None and os.getpid() == process else seed)

    random.default_rng = default_rng


def _widen_tables(pandas: Any) -> None:
    display = pandas.options.display
    display.width, display.max_colwidth, display.max_columns = 10_000, 200, 50


def _keep_back_end(matplotlib: Any) -> None:
    # Models often choose Agg out of habit, which would lose every unsaved figure.
    matplotlib.use = lambda *_, **__: None


def _fall_back_on_chinese(font_manager: Any) -> None:
    """Add a font for Chinese whenever a list of fonts is read, as themes replace the list."""
    chosen = font_manager.FontProperties.get_family
    spare = ["DejaVu Sans", _FONT_FAMILY] if _FONT_FAMILY else []
    font_manager.FontProperties.get_family = lambda self: [*chosen(self), *spare]


def _replace_missing_fonts(image_font: Any) -> None:
    """Use the installed font in place of a missing one, as models name fonts such as simhei.ttf."""
    load = image_font.truetype

    @functools.wraps(load)
    def truetype(font: Any, *arguments: Any, **options: Any) -> Any:
        try:
            return load(font, *arguments, **options)
        except OSError:
            if not _FONT_FILE:
                raise
            return load(_FONT_FILE, *arguments, **options)

    image_font.truetype = truetype


def _save_shown_figures(plotly_io: Any) -> None:
    from plotly.io.base_renderers import ExternalRenderer

    class ToFile(ExternalRenderer):
        def render(self, figure: dict[str, Any]) -> None:
            names = (Path(f"figure_{number}.html") for number in itertools.count(1))
            plotly_io.write_html(figure, next(name for name in names if not name.exists()))

    for name in ("file", *plotly_io.renderers):
        plotly_io.renderers[name] = ToFile()
    plotly_io.renderers.default = "file"


class AfterImport:
    """The import hook that makes the adjustments."""

    def __init__(self, seed: int, watch_readers: Callable[[Any], None]) -> None:
        self.adjustments: dict[str, Callable[[Any], None]] = {
            "numpy": _print_plain_numbers,
            "numpy.random": functools.partial(_seed_generators, seed),
            "pandas": _widen_tables,
            "pandas.io.api": watch_readers,
            "matplotlib": _keep_back_end,
            "matplotlib.font_manager": _fall_back_on_chinese,
            "PIL.ImageFont": _replace_missing_fonts,
            "plotly.io": _save_shown_figures,
        }

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        adjust = self.adjustments.get(name)
        spec: Any = adjust and importlib.machinery.PathFinder.find_spec(name, path)
        if adjust and spec:
            load = spec.loader.exec_module

            def load_and_adjust(module: Any) -> None:
                load(module)
                adjust(module)

            spec.loader.exec_module = load_and_adjust
        return spec
