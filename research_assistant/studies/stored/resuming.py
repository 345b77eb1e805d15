"""Running the rest of a batch or a comparison from its definition."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from research_assistant.events import Notice
from research_assistant.models.choose import find_provider
from research_assistant.runtime.arm import ArmSettings
from research_assistant.store.studies import StoredStudy
from research_assistant.studies.arguments import StudyRequest
from research_assistant.studies.row_checks import restore_urls
from research_assistant.studies.stored.output import decode_output
from research_assistant.studies.stored.questions import decode_questions
from research_assistant.studies.stored.runs import define_arm, list_keys
from research_assistant.studies.stored.settings import (
    NotStored,
    decode_environment,
    decode_settings,
    show_settings,
)
from research_assistant.tools.python.frames import Frame


def restore_request(request: StudyRequest, stored: StoredStudy) -> StudyRequest:
    """The request with the settings that the study was started under."""
    definition, own = stored.definition, request.settings
    environment = decode_environment(definition["environment"], own, request.environment)
    settings = decode_settings(definition["settings"], own, environment, _get_server(stored))
    others = [
        f"`{name}`"
        for name in sorted(own.model_fields_set - {"api_key"})
        if getattr(own, name) != getattr(settings, name)
    ]
    if others:
        kept = f"`{stored.name}` goes on with its own {', '.join(others)}, not this assistant's."
        request.listener(Notice(kept))
    return replace(
        request,
        settings=settings,
        environment=environment,
        frames=_find_frames(definition["frames"], request),
        column=definition["column"],
        template=definition["template"],
    )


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
    own, definition = request.settings, stored.definition
    environment = decode_environment(definition["environment"], own, request.environment)
    model = arm["settings"]["values"].get("model")
    providers = map(
        find_provider, (model, own.model or definition["settings"]["values"].get("model"))
    )
    if "base_url" not in arm["settings"]["values"] and len(set(providers) - {None}) > 1:
        own = own.model_copy(update={"api_key": None})  # It is another provider's.
    settings = decode_settings(arm["settings"], own, environment, _get_server(stored))
    frames = None if arm["frames"] is None else _find_frames(arm["frames"], request)
    return ArmSettings(arm["name"], settings, arm["alias"], version=arm["version"], frames=frames)


def _find_frames(digests: Mapping[str, str], request: StudyRequest) -> dict[str, Frame]:
    """The caller's DataFrames, which must be those that the study had."""
    for name, digest in digests.items():
        if name not in request.frames or request.frames[name].digest != digest:
            raise NotStored(f"the attached DataFrame `{name}`")
    return {name: request.frames[name] for name in digests}


def _get_server(stored: StoredStudy) -> str | None:
    server: str | None = show_settings(stored.definition["settings"]).get("base_url")
    return server
