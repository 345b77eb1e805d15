"""Compiling a saved answer with the real pdfLaTeX and BibTeX."""

import re
import shutil
import subprocess
import unicodedata

import pypdfium2
import pytest


def require(*files):
    if not (shutil.which("pdflatex") and shutil.which("bibtex")):
        pytest.skip("LaTeX is not installed; .ci/run names the packages")
    for name in ("lmodern.sty", *files):
        if subprocess.run(["kpsewhich", name], capture_output=True).returncode:
            pytest.skip(f"LaTeX lacks {name}; .ci/run names the packages")


def compile_latex(path):
    """The PDF's text, without spaces. Any error, lost character or unknown citation fails."""
    require()
    latex = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-no-shell-escape"]
    has_entries = "@" in path.with_suffix(".bib").read_text(encoding="utf-8")
    for command in (latex, ["bibtex"], latex, latex) if has_entries else (latex,):
        done = subprocess.run(
            [*command, path.stem], cwd=path.parent, capture_output=True, errors="replace"
        )
        assert done.returncode == 0, done.stdout[-1500:]
    log = path.with_suffix(".log").read_text(errors="replace")
    assert not re.findall("Missing character.*|Citation .* undefined", log)
    with pypdfium2.PdfDocument(path.with_suffix(".pdf")) as pdf:
        return squeeze("".join(page.get_textpage().get_text_range() for page in pdf))


def squeeze(text):
    """Drop what a PDF's text does not keep: spaces, hyphens at line ends, and raised type."""
    return re.sub(r"[\s\ufffe\x02]", "", unicodedata.normalize("NFKC", text))
