"""What batches and comparisons share: a definition by questions and arms, and their runs."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from research_assistant.agents.output import OutputType
from research_assistant.results import Answer
from research_assistant.runtime.arm import ArmSettings
from research_assistant.store.studies import StoredStudy
from research_assistant.studies.reading import is_unfinished
from research_assistant.studies.runs import Question, Run
from research_assistant.studies.stored.output import encode_output
from research_assistant.studies.stored.questions import decode_questions, encode_questions
from research_assistant.studies.stored.settings import (
    describe_object,
    encode_settings,
    list_secrets,
    show_settings,
)


def define_runs(
    questions: Sequence[Question],
    source: Path | None,
    arms: Sequence[ArmSettings],
    output: OutputType | None,
    environment: Mapping[str, str],
) -> dict[str, Any]:
    """Their part of a definition. The study adds the `keys`, by arm, repeat and question."""
    secrets = {each for arm in arms for each in list_secrets(arm.settings, environment)}
    return {
        "questions": encode_questions(questions, secrets),
        "source": source and str(source),
        "arms": [define_arm(arm, environment) for arm in arms],
        "output": output and encode_output(output),
    }


def define_arm(arm: ArmSettings, environment: Mapping[str, str]) -> dict[str, Any]:
    names = {"name": arm.name, "alias": arm.alias, "version": arm.version}
    if arm.agent:
        return names | {"agent": describe_object(arm.agent)}
    frames = None if arm.frames is None else {name: f.digest for name, f in arm.frames.items()}
    return names | {"settings": encode_settings(arm.settings, environment), "frames": frames}


def show_arms(definition: Mapping[str, Any], runs: Sequence[Run]) -> dict[str, dict[str, Any]]:
    """Each arm's settings for a person to read, with the model and style that it got."""
    answers, shown = {run.arm: run.answer for run in runs}, {}
    for arm in definition["arms"]:
        own = show_settings(arm["settings"]) if "settings" in arm else {"agent": arm["agent"]}
        got = {"version": arm["version"]}
        if answer := answers.get(arm["name"]):
            got |= {"model": answer.model, "style": "" if "agent" in own else answer.style}
        shown[arm["name"]] = own | {name: value for name, value in got.items() if value}
    return shown


def list_keys(definition: Mapping[str, Any], arm: str | None = None) -> list[str]:
    """The keys of all the runs that the study is to have, or of one arm's."""
    arms = [definition["keys"][arm]] if arm is not None else definition["keys"].values()
    return [key for repeats in arms for keys in repeats for key in keys]


def count_runs(stored: StoredStudy) -> tuple[int, int]:
    """How many runs are finished, and how many there are to be."""
    keys = list_keys(stored.definition)
    return len(stored.list_finished().intersection(keys)), len(keys)


def load_standing(stored: StoredStudy) -> dict[str, Answer]:
    """The stored answers, failed ones included, less those that a raised limit has set aside."""
    answers, finished = dict(stored.load_answers(or_failed=True)), stored.list_finished()
    return {key: each for key, each in answers.items() if key in finished or is_unfinished(each)}


def load_runs(stored: StoredStudy) -> list[Run]:
    """The runs that the study has so far."""
    questions, answers = decode_questions(stored.definition["questions"]), load_standing(stored)
    return [
        Run(arm=arm, position=at, repeat=repeat, question=asked, answer=answers[key], key=key)
        for arm, repeats in stored.definition["keys"].items()
        for repeat, keys in enumerate(repeats)
        for at, (asked, key) in enumerate(zip(questions, keys, strict=True))
        if key in answers
    ]
