"""A comparison: the form that starts one, and its results."""

from flask import Blueprint, render_template, request

from research_assistant.app.views.studies import find_study

pages = Blueprint("compare", __name__, url_prefix="/compare")


@pages.get("")
def show() -> str:
    return render_template("study.html", study=find_study(request.args["name"]))


@pages.get("/new")
def new() -> str:
    return render_template("base.html")
