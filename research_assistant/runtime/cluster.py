"""A team on a Dask cluster. Answers and their files come back here, and are saved here."""

import pickle
import secrets
import shutil
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from research_assistant.deadline import POLL_SECONDS, Deadline
from research_assistant.errors import SettingsError, import_extra
from research_assistant.events import ignore
from research_assistant.results import Answer
from research_assistant.studies.jobs import Factory, Job, Plan, Resolved, Team
from research_assistant.tools.recorded import pack_files, unpack_files
from research_assistant.waiting import Expired

_CONNECT_SECONDS = 10


@dataclass(frozen=True)
class _Order:
    """All that a worker needs to set a team up."""

    factory: Factory
    plan: Plan
    token: str = field(default_factory=lambda: secrets.token_hex(8))


class ClusterTeam:
    def __init__(self, cluster: Any, factory: Factory, plan: Plan) -> None:
        distributed = import_extra("distributed", "dask")
        self._order = _Order(factory.for_travel(), plan)
        _check_travels(self._order)
        self._owned = not isinstance(cluster, distributed.Client)
        self._client = _connect(distributed, cluster) if self._owned else cluster
        self._resolved: dict[str, Resolved] = {}

    def resolve(self, alias: str) -> Resolved:
        self._resolved[alias] = self._call(_resolve, alias)
        return self._resolved[alias]

    def answer(self, job: Job, outputs: Path) -> Answer:
        answer, files = self._call(_answer, job)
        if answer.model != (expected := self._resolved[job.model].name):
            raise SettingsError(
                f"One worker uses `{expected}` and another `{answer.model}`. Name it in full."
            )
        return replace(answer, artifacts=unpack_files(files, outputs))

    def close(self) -> None:
        with suppress(Exception):  # A cluster that has gone holds nothing of ours.
            self._client.run(_leave, self._order.token, on_error="ignore")
        if self._owned:
            self._client.close()

    def _call(self, function: Callable[..., Any], argument: Any) -> Any:
        """Dask gives the task of a worker that dies to another."""
        deadline, done = Deadline.current(), threading.Event()
        # Bytes, because Dask looks inside its arguments and rebuilds the dataclasses there.
        sent = import_extra("cloudpickle", "dask").dumps((function, self._order, argument))
        future = self._client.submit(_perform, sent, pure=False)
        future.add_done_callback(lambda _: done.set())
        while not done.wait(POLL_SECONDS):
            if deadline.expired:
                future.cancel()
                raise Expired
        if future.cancelled():
            raise SettingsError("The connection to the cluster was lost. Check its scheduler.")
        outcome = pickle.loads(future.result())
        if isinstance(outcome, Exception):
            raise outcome
        return outcome


def _connect(distributed: Any, cluster: Any) -> Any:
    try:
        return distributed.Client(cluster, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, TypeError, ValueError) as error:
        raise SettingsError(
            f"Cannot use `cluster`: {error}. Pass a Dask client, or its scheduler's address."
        ) from None


def _check_travels(order: _Order) -> None:
    settings = order.factory.settings
    if any(not isinstance(model, str | None) for model in order.plan.models.values()):
        raise SettingsError(
            "A live model object cannot travel to a cluster. Give `model` as a name, such as "
            '"provider:name", or leave `cluster` out.'
        )
    if settings.record or settings.replay:
        raise SettingsError("`record` and `replay` use a file here. Leave them or `cluster` out.")
    for name in ("tools", "search", "prompt"):
        try:
            import_extra("cloudpickle", "dask").dumps(getattr(settings, name))
        except Exception as error:
            raise SettingsError(
                f"`{name}` cannot travel to a cluster: {error}. Open connections inside the "
                "function that uses them, or leave `cluster` out."
            ) from None


@dataclass(frozen=True)
class _Camp:
    """A team on a worker, with a `home` of its own there."""

    team: Team
    home: Path
    deadline: Deadline


_camps: dict[str, _Camp] = {}
_CAMPS_LOCK = threading.Lock()


def _perform(sent: bytes) -> bytes:
    """An error is a result, which keeps its traceback out of the worker's log."""
    try:
        function, order, argument = pickle.loads(sent)
        return pickle.dumps(function(_camp(order), argument))
    except Exception as error:
        return pickle.dumps(error)


def _camp(order: _Order) -> _Camp:
    with _CAMPS_LOCK:
        if order.token not in _camps:
            workspace = order.factory.settings.workspace
            if workspace and not workspace.is_dir():
                raise SettingsError(f"A worker has no folder `{workspace}`. Mount it on each one.")
            scratch = import_extra("distributed", "dask").get_worker().local_directory
            home = Path(tempfile.mkdtemp(prefix="research-assistant-", dir=scratch)).resolve()
            plan = replace(order.plan, hidden=order.plan.hidden | {order.factory.settings.home})
            team = order.factory.changed(home=home).team(plan, ignore)
            _camps[order.token] = _Camp(team, home, Deadline())
        return _camps[order.token]


def _resolve(camp: _Camp, alias: str) -> Resolved:
    return camp.team.resolve(alias)


def _answer(camp: _Camp, job: Job) -> tuple[Answer, dict[str, str]]:
    outputs = camp.home / "outputs" / secrets.token_hex(8)
    try:
        with camp.deadline.applied():
            answer = camp.team.answer(job, outputs)
        return answer, pack_files(answer.artifacts, outputs)
    finally:
        shutil.rmtree(outputs, ignore_errors=True)


def _leave(token: str) -> None:
    if camp := _camps.pop(token, None):
        camp.deadline.cancel()
        camp.team.close()
        shutil.rmtree(camp.home, ignore_errors=True)
