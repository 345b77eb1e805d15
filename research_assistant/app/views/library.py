"""The library: the workspace's documents, which paper each is, and a search."""

from flask import Blueprint, render_template

pages = Blueprint("library", __name__, url_prefix="/library")


@pages.get("")
def show() -> str:
    return render_template("base.html")
