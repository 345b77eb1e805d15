"""Knowing an arm by its settings, so that it keeps its stored runs when it is renamed."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, count, product
from typing import Any

from research_assistant.events import Listener, Notice
from research_assistant.runtime.arm import AGENT_SETTINGS, ArmSettings
from research_assistant.runtime.outside.parts import hash_agent, list_servers
from research_assistant.settings import Settings
from research_assistant.studies.stored.settings import (
    describe_object,
    encode_settings,
    show_settings,
)
from research_assistant.studies.study import make_key
from research_assistant.tools.python.frames import Frame

Known = Mapping[str, Mapping[str, str]]
"""Every named arm that a study has had, by the alias of its runs: as it was last seen."""


def sign_arm(
    arm: ArmSettings, base: Settings, environment: Mapping[str, str], frames: Mapping[str, Frame]
) -> str:
    """A hash of all that makes the arm what it is, apart from its name."""
    given = show_settings(encode_settings(arm.settings, environment))
    own: dict[str, Any] = {n: v for n, v in given.items() if v != Settings.model_fields[n].default}
    if arm.settings.base_url == base.base_url:  # The assistant's server may restart on any port.
        own.pop("base_url", None)
    model = arm.settings.model
    own["server"] = getattr(model, "openai_api_base", None) or getattr(model, "base_url", None)
    own["model"] = own.get("model") or environment.get("MODEL_NAME")
    frames = frames if arm.frames is None else arm.frames
    own["frames"] = {name: frame.digest for name, frame in frames.items()}
    if arm.agent:
        own = {name: own.get(name) for name in AGENT_SETTINGS} | {
            "agent": [describe_object(arm.agent), hash_agent(arm.agent), list_servers(arm.agent)]
        }
    return make_key(arm.version, json.dumps(own, sort_keys=True, default=str))


def follow_renames(
    arms: Sequence[ArmSettings], sign: Callable[[ArmSettings], str], known: Known, notify: Listener
) -> tuple[list[ArmSettings], Known]:
    """The arms, each with the alias of its stored runs, which no other has; and all now known."""
    now = {
        arm.name: {"name": arm.name, "called": arm.alias, "signature": sign(arm)}
        for arm in arms
        if arm.is_named
    }
    aliases: dict[str, str] = {}
    # One that matches only by name has changed, which the check of its settings then judges.
    for traits in (("called", "signature"), ("signature",), ("called",)):
        for (name, own), (alias, was) in product(now.items(), known.items()):
            if alias not in aliases.values() and all(was[each] == own[each] for each in traits):
                aliases.setdefault(name, alias)
    for name, own in now.items():
        if name not in aliases:
            spare = chain([own["called"]], (f"{own['called']} #{n}" for n in count(2)))
            aliases[name] = next(each for each in spare if each not in {*known, *aliases.values()})
        elif (was_named := known[aliases[name]]["name"]) != name:
            notify(
                Notice(f"The arm `{name}` has the settings of `{was_named}`, and keeps its runs.")
            )
    renamed = [replace(arm, alias=aliases.get(arm.name, arm.alias)) for arm in arms]
    return renamed, {**known, **{aliases[name]: own for name, own in now.items()}}
