"""Running the rest of a batch or a comparison from its definition."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from research_assistant.events import Notice
from research_assistant.runtime.arm import ArmSettings
from research_assistant.store.studies import StoredStudy
from research_assistant.studies.arguments import StudyRequest
from research_assistant.studies.row_checks import restore_urls
from research_assistant.studies.stored.output import decode_output
from research_assistant.studies.stored.questions import decode_questions
from research_assistant.studies.stored.runs import define_arm, list_keys
from research_assistant.studies.stored.settings import NotStored, decode_settings, show_settings


def restore_request(request: StudyRequest, stored: StoredStudy) -> StudyRequest:
    """The request with the settings that the study was started under."""
    definition, own = stored.definition, request.settings
    frames = {name: request.frames.get(name) for name in definition["frames"]}
    for name, frame in frames.items():
        if frame is None or frame.digest != definition["frames"][name]:
            raise NotStored(f"the attached DataFrame `{name}`")
    settings = decode_settings(definition["settings"], own, request.environment)
    others = [
        f"`{name}`"
        for name in sorted(own.model_fields_set - {"api_key"})
        if getattr(own, name) != getattr(settings, name)
    ]
    if others:
        kept = f"`{stored.name}` goes on with its own {', '.join(others)}, not this assistant's."
        request.listener(Notice(kept))
    used = {name: request.frames[name] for name in frames}
    reading = {name: definition.get(name) for name in ("column", "template")}
    return replace(request, settings=settings, frames=used, **reading)


def ask_rest(request: StudyRequest, stored: StoredStudy) -> None:
    """Ask what is missing. An arm that cannot be made again is left out, if it is finished."""
    definition, finished = stored.definition, stored.list_finished()
    arms = []
    for arm in definition["arms"]:
        try:
            arms.append(_restore_arm(arm, request, stored))
        except NotStored as part:
            if request.retry or not finished.issuperset(list_keys(definition, arm["name"])):
                where = f" of the arm `{arm['name']}`" if arm["name"] else ""
                raise NotStored(f"{part}{where}") from None
    if not arms:
        return
    if any(row.get("masked") for row in definition["questions"]):
        raise NotStored("a key that is in its questions")
    output = definition["output"] and decode_output(definition["output"])
    if definition["output"] and not output:
        raise NotStored("its `output` type, which its JSON Schema does not wholly describe")
    again = {arm.name: define_arm(arm, request.environment) for arm in arms}
    questions = decode_questions(definition["questions"])
    urls = restore_urls(questions, request.settings.database)
    request = replace(restore_request(request, stored), output=output)
    request.ask_questions(
        definition["kind"],
        questions,
        definition["source"] and Path(definition["source"]),
        arms,
        len(definition["keys"][arms[0].name]),
        definition | {"arms": [again.get(arm["name"], arm) for arm in definition["arms"]]},
        urls,
    )


def _restore_arm(arm: dict[str, Any], request: StudyRequest, stored: StoredStudy) -> ArmSettings:
    if "agent" in arm:
        raise NotStored(f"the agent `{arm['agent']}`")
    server = show_settings(stored.definition["settings"]).get("base_url", "")
    settings = decode_settings(arm["settings"], request.settings, request.environment, server)
    return ArmSettings(arm["name"], settings, arm["alias"], version=arm["version"])
