"""Finding the stored runs of a study whose inputs have changed since they were made."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

from research_assistant.results import Answer
from research_assistant.runtime.workers import Job
from research_assistant.tools.versions import UNKNOWN

ReadVersions = Callable[[str, Collection[str], str], Mapping[str, str]]

_BACKGROUND = {"outline ", "data "}
"""What was there to be read. It counts only for a run that is not seen to have read anything."""
_GIVEN = ("outline", "data", "agent", "upload")
"""The kinds of input that are noted whether or not a run reads them."""
_MOST_NAMED = 5
_DESCRIPTIONS = {
    "file": "the file `{}`",
    "files": "the files in `{}`",
    "upload": "the file `{}`",
    "folder": "the list of files",
    "search": "the documents that are searched",
    "table": "the table `{}`",
    "schema": "the database's schema",
    "tool": "the tool `{}`",
    "agent": "the agent of the arm `{}`",
    "web": "the web or another outside source",
    "outline": "the files, tables or tools on offer",
    "data": "the workspace or the database",
}


@dataclass
class Changes:
    """What has changed under some stored runs."""

    stale: dict[str, set[str]] = field(default_factory=dict)
    """The inputs that have changed, by the key of each run that used one."""
    mixed: dict[str, set[str]] = field(default_factory=dict)
    """Those of the stale runs whose data differs from that of a rival on the same question."""
    unseen: set[str] = field(default_factory=set)
    """The inputs whose version cannot be read."""


def find_changes(
    jobs: Mapping[str, Job], answers: Mapping[str, Answer], read_versions: ReadVersions
) -> Changes:
    """Compare the versions in the answers with the present ones, reading each input once."""
    used = {key: answer.origin.versions or {} for key, answer in answers.items()}
    inputs: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
    for key, versions in used.items():
        job = jobs[key]
        inputs[job.arm, job.inputs.database].update(map(job.inputs.locate, versions))
    now = {
        (arm, database): read_versions(arm, names, database)
        for (arm, database), names in inputs.items()
        if names
    }
    changes, moved = Changes(), {}
    for key, versions in used.items():
        arm, own = jobs[key].arm, jobs[key].inputs
        present = {name: now[arm, own.database][own.locate(name)] for name in versions}
        unseen = {name for name in versions if UNKNOWN in (versions[name], present[name])}
        moved[key] = {name for name in versions if versions[name] != present[name]} - unseen
        changes.unseen |= unseen
        if names := moved[key] - _BACKGROUND:
            changes.stale[key] = names
    for keys in _group_by_question(jobs):
        changes.stale |= _find_left_behind(keys, used, moved, changes.stale)
        stale = {key: changes.stale.get(key, set()) for key in keys if used.get(key)}
        if len({frozenset((n, used[key][n]) for n in names) for key, names in stale.items()}) > 1:
            changes.mixed |= {key: names for key, names in stale.items() if names}
    return changes


def _find_left_behind(
    keys: list[str],
    used: Mapping[str, Mapping[str, str]],
    moved: Mapping[str, set[str]],
    stale: Collection[str],
) -> dict[str, set[str]]:
    """The runs of one question that read nothing, when a rival has or will have other chances."""
    standing, found = [key for key in keys if key in used and key not in stale], {}
    for key in standing:
        if any(name.partition(" ")[0] not in _GIVEN for name in used[key]):
            continue
        # Our agents are shown the outline. A user's function may have read any of the data.
        names = moved[key] & ({"outline "} & used[key].keys() or _BACKGROUND)
        is_behind = any(names & (used[rival].keys() - moved[rival]) for rival in standing)
        if names and (is_behind or len(standing) < len(keys)):
            found[key] = names
    return found


def describe_inputs(inputs: Collection[str]) -> str:
    """Name some inputs for the user, as in "the table `papers` and the file `a.csv`"."""
    parts = (each.partition(" ") for each in sorted(inputs))
    names = list(dict.fromkeys(_DESCRIPTIONS[kind].format(name) for kind, _, name in parts))
    if names[_MOST_NAMED:]:
        names[_MOST_NAMED:] = [f"{len(names) - _MOST_NAMED:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _group_by_question(jobs: Mapping[str, Job]) -> list[list[str]]:
    groups: defaultdict[tuple[str, str, int], list[str]] = defaultdict(list)
    for key, job in jobs.items():
        groups[job.question, job.inputs.key, job.occurrence].append(key)
    return [keys for keys in groups.values() if keys[1:]]
