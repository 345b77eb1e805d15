"""Workers on a Dask cluster. Answers and their files come back here, and are saved here."""

import pickle
import re
import secrets
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from research_assistant.agents.output import OutputType
from research_assistant.deadline import POLL_SECONDS, Deadline
from research_assistant.errors import SettingsError, import_extra
from research_assistant.events import Listener, Notice, ignore
from research_assistant.network import check_reachable
from research_assistant.redaction import find_secrets
from research_assistant.results import Answer
from research_assistant.runtime.workers import Job, Plan, Resolved, Workers
from research_assistant.settings import Settings
from research_assistant.store.typed_values import as_json
from research_assistant.tools.kept import Kept
from research_assistant.tools.outputs import pack_files, unpack_files
from research_assistant.waiting import Expired

_CONNECT_SECONDS = 10
_LOOK_SECONDS = 2.0
_WORKER_SECONDS = 30.0
_NAMES_THE_MODEL = re.compile(
    r"MODEL_NAME|OPENAI_BASE_URL|(AZURE_)?OPENAI_(ENDPOINT|API_VERSION|\w*DEPLOYMENT_NAME)"
)


class ClusterWorkers:
    """Has the methods of `Workers`, and runs them on a cluster's machines."""

    def __init__(self, plan: Plan, cluster: Any, listener: Listener) -> None:
        distributed = import_extra("distributed", "dask")
        # Only variables that choose the model are sent. Each machine uses its own API keys.
        shared = {k: v for k, v in plan.environment.items() if _NAMES_THE_MODEL.fullmatch(k)}
        self._plan, self._token = replace(plan, environment=shared), secrets.token_hex(8)
        for arm in plan.arms:
            _check_sendable(arm.settings)
            if not _can_pickle(arm.agent):
                raise SettingsError(
                    f"The agent of the arm `{arm.name}` cannot travel to a `cluster`: it holds a "
                    "connection or a lock. Give a function that makes it and asks it, or leave "
                    "`cluster` out."
                )
        keys = (arm.settings.api_key for arm in plan.arms)
        self._secrets = (
            *find_secrets(plan.environment),
            *(k.get_secret_value() for k in keys if k),
        )
        self._owned = not isinstance(cluster, distributed.Client)
        for settings in (arm.settings for arm in plan.arms if arm.settings.offline):
            _check_near(cluster, settings.allow_hosts)
        self._client = _connect(distributed, cluster) if self._owned else cluster
        self._resolved: dict[str, Resolved] = {}
        self._listener, self._watching = listener, threading.Lock()
        self._looked_at, self._empty_since = time.monotonic(), 0.0

    def resolve(self, arm: str) -> Resolved:
        self._resolved[arm] = self._call(_Remote.resolve, arm)
        return self._resolved[arm]

    def answer(self, job: Job, outputs: Path) -> Answer:
        if job.output and not _can_pickle(job.output):  # The study validates the value again.
            job = replace(job, output=OutputType(job.output.schema, job.output.form))
        answer, copies, others = self._call(_Remote.answer, job)
        if (expected := self._resolved[job.arm].model) and answer.model != expected:
            raise SettingsError(
                f"One worker uses `{expected}` and another `{answer.model}`. Name it in full."
            )
        kept = Kept.beside(outputs, self._plan.arms[0].settings.home, self._secrets)
        unpack_files(copies, kept.root)
        unpack_files(others, outputs)
        frames = next(a.frames for a in self._plan.arms if a.name == job.arm) or self._plan.frames
        for name in {name for cell in answer.origin.cells for name in cell.frames} & frames.keys():
            kept.add_bytes(f"{name}.pickle", frames[name].data)
        folders = dict.fromkeys(copies, kept.root) | dict.fromkeys(others, outputs)
        artifacts = tuple(folders.get(path.as_posix(), Path()) / path for path in answer.artifacts)
        origin = replace(answer.origin, kept=answer.origin.kept and str(kept.root))
        if origin.inputs:  # The worker's folder of the row's files goes with its `home`.
            handed_in = {Path(path).name for path in job.inputs.files}
            versions = {name: each for name, each in origin.files.items() if name in handed_in}
            origin = replace(origin, inputs=str(kept.gather(versions) or ""))
        return replace(answer, artifacts=artifacts, origin=origin)

    def read_versions(
        self, arm: str, inputs: Collection[str], database: str = ""
    ) -> dict[str, str]:
        return dict(self._call(_Remote.read_versions, (arm, inputs, database)))

    def close(self) -> None:
        with suppress(Exception):  # If the cluster has gone, there is nothing to clean up.
            self._client.run(_close_remote, self._token, on_error="ignore")
        if self._owned:
            self._client.close()

    def _call(self, function: Callable[..., Any], argument: Any) -> Any:
        """Run a function on the cluster. Dask gives the task of a worker that dies to another."""
        deadline, done = Deadline.current(), threading.Event()
        # Bytes, because Dask looks inside its arguments and rebuilds the dataclasses there.
        sent = _pickle((function, self._plan, self._token, argument))
        future = self._client.submit(_perform, sent, pure=False)
        future.add_done_callback(lambda _: done.set())
        while not done.wait(POLL_SECONDS):
            if deadline.expired:
                future.cancel()
                raise Expired
            self._check_for_workers()
        if future.cancelled():
            raise SettingsError("The connection to the cluster was lost. Check its scheduler.")
        outcome = pickle.loads(future.result())
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def _check_for_workers(self) -> None:
        """Raise if the cluster stays empty and is not scaling up, as Dask would wait for ever."""
        with self._watching:
            now = time.monotonic()
            if now < self._looked_at + _LOOK_SECONDS:
                return
            self._looked_at = now
            if self._client.status != "running" or self._client.nthreads():
                self._empty_since = 0
                return
            if not self._empty_since:
                self._empty_since = now
                self._listener(Notice("The cluster has no workers. Waiting for one to join."))
            coming = getattr(self._client.cluster, "plan", None)
            if now > self._empty_since + _WORKER_SECONDS and not coming:
                raise SettingsError(
                    "The cluster has no workers. Start some, or wait for them first with the "
                    "client's `wait_for_workers`."
                )


def _check_near(cluster: Any, allow_hosts: Collection[str]) -> None:
    """Refuse a scheduler that `offline` rules out. One in this process has an `inproc` address."""
    scheduler = getattr(cluster, "scheduler", None)
    address = getattr(cluster, "scheduler_address", None) or getattr(scheduler, "address", cluster)
    if isinstance(address, str) and not address.startswith("inproc:"):
        check_reachable(
            address if "://" in address else f"tcp://{address}", allow_hosts, "`cluster`"
        )


def _connect(distributed: Any, cluster: Any) -> Any:
    try:
        return distributed.Client(cluster, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, TypeError, ValueError) as error:
        raise SettingsError(
            f"Cannot use `cluster`: {error}. Pass a Dask client, or its scheduler's address."
        ) from None


def _pickle(value: Any) -> Any:
    return import_extra("cloudpickle", "dask").dumps(value)


def _can_pickle(value: Any) -> bool:
    try:
        pickle.loads(_pickle(value))
    except Exception:  # Pickling raises whatever the class at fault does.
        return False
    return True


def _check_sendable(settings: Settings) -> None:
    if not all(isinstance(model, str | None) for model in (settings.model, settings.judge)):
        raise SettingsError(
            "A live model object cannot travel to a cluster. Give `model` as a name, such as "
            '"provider:name", or leave `cluster` out.'
        )
    if settings.record or settings.replay:
        raise SettingsError("`record` and `replay` use a file here. Leave them or `cluster` out.")
    for name in ("tools", "search", "prompt"):
        try:
            _pickle(getattr(settings, name))
        except Exception as error:
            raise SettingsError(
                f"`{name}` cannot travel to a cluster: {error}. Open connections inside the "
                "function that uses them, or leave `cluster` out."
            ) from None


@dataclass(frozen=True)
class _Remote:
    """One study's workers in a process of the cluster, with a `home` of their own there."""

    workers: Workers
    home: Path
    deadline: Deadline

    def resolve(self, arm: str) -> Resolved:
        return self.workers.resolve(arm)

    def read_versions(self, asked: tuple[str, Collection[str], str]) -> dict[str, str]:
        return self.workers.read_versions(*asked)

    def answer(self, job: Job) -> tuple[Answer, dict[str, str], dict[str, str]]:
        """The answer, its kept copies, and the files that it wrote and could not keep.

        The user's own files and DataFrames do not travel back, as the study's machine has them.
        """
        outputs = self.home / "outputs" / "study" / secrets.token_hex(8)
        kept = Kept.beside(outputs, self.home, ()).root
        try:
            with self.deadline.apply():
                answer = self.workers.answer(job, outputs)
            cells = answer.origin.cells
            used = [kept / copy for c in cells for copy in (*c.outputs.values(), *c.figures)]
            used += [
                kept / v.copy for v in answer.origin.files.values() if v.copy and job.inputs.files
            ]
            paths = dict.fromkeys([*answer.artifacts, *used])
            copies, others = (
                pack_files(tuple(path for path in paths if root in path.parents), root)
                for root in (kept, outputs)
            )
            names = (
                next((path.relative_to(r) for r in (kept, outputs) if r in path.parents), path)
                for path in answer.artifacts
            )
            # The value goes back as JSON, because the user's class may be only a copy here.
            return (
                replace(answer, value=as_json(answer.value), artifacts=tuple(names)),
                copies,
                others,
            )
        finally:
            shutil.rmtree(outputs, ignore_errors=True)


_remotes: dict[str, _Remote] = {}
_REMOTES_LOCK = threading.Lock()


def _perform(sent: bytes) -> bytes:
    """Run a task. An error is returned, which keeps its traceback out of the worker's log."""
    try:
        function, plan, token, argument = pickle.loads(sent)
        return pickle.dumps(function(_open_remote(plan, token), argument))
    except Exception as error:
        return pickle.dumps(error)


def _open_remote(plan: Plan, token: str) -> _Remote:
    with _REMOTES_LOCK:
        if token not in _remotes:
            settings = plan.arms[0].settings
            for folder in (arm.settings.workspace for arm in plan.arms):
                if folder and not folder.is_dir():
                    raise SettingsError(f"A worker has no folder `{folder}`. Mount it on each one.")
            scratch = import_extra("distributed", "dask").get_worker().local_directory
            home = Path(tempfile.mkdtemp(prefix="research-assistant-", dir=scratch)).resolve()
            moved = {"home": home}
            arms = (replace(a, settings=a.settings.model_copy(update=moved)) for a in plan.arms)
            plan = replace(plan, arms=tuple(arms), hidden=plan.hidden | {settings.home})
            _remotes[token] = _Remote(Workers(plan, ignore), home, Deadline())
        return _remotes[token]


def _close_remote(token: str) -> None:
    if remote := _remotes.pop(token, None):
        remote.deadline.cancel()
        remote.workers.close()
        shutil.rmtree(remote.home, ignore_errors=True)
