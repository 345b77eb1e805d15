"""`ResearchAssistant`, the public class: questions, batches and comparisons."""

from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool

from research_assistant import waiting
from research_assistant.agents.executor import ResearchExecutor
from research_assistant.agents.output import OutputType
from research_assistant.agents.turn import TurnInput
from research_assistant.display import magic
from research_assistant.display.live import show_live_steps
from research_assistant.display.progress import ProgressView
from research_assistant.display.saving import save_conversation
from research_assistant.errors import SettingsError
from research_assistant.events import Listener
from research_assistant.library.holdings import make_library_frame
from research_assistant.library.library import Library
from research_assistant.library.retractions import flag_answer
from research_assistant.results import Answer, Source
from research_assistant.review.records import Records, read_records
from research_assistant.review.screening.full_texts import list_full_texts
from research_assistant.review.screening.screening import Screening
from research_assistant.review.screening.stored import screen
from research_assistant.runtime.arm import Arm, ArmSettings
from research_assistant.runtime.resources import Resources
from research_assistant.runtime.session import Session
from research_assistant.settings import Settings, takes_settings
from research_assistant.store.threads import Thread, list_threads
from research_assistant.stored import ask_again, resume
from research_assistant.studies.arguments import StudyRequest
from research_assistant.studies.batch import Batch
from research_assistant.studies.comparison.comparison import Comparison
from research_assistant.studies.extraction.extract import extract
from research_assistant.studies.extraction.table import Extraction
from research_assistant.studies.report.joining import Report
from research_assistant.studies.report.renumbering import join_conversation
from research_assistant.studies.report.write import report
from research_assistant.studies.stored.extraction import extend_extraction
from research_assistant.tools.python.frames import freeze
from research_assistant.workspace import parse_patterns

if TYPE_CHECKING:
    import pandas as pd

    class _Arguments(Settings):
        listener: Listener | None = None
else:
    _Arguments = Settings

Location = str | PathLike[str]
Files = Location | Sequence[Location] | None
Statuses = str | Sequence[str] | None


class ResearchAssistant:
    """Answers questions from your documents, your database and the web.

    Used in a `with` block, it is closed when the block ends.
    """

    @takes_settings(_Arguments)
    def __init__(self, *, listener: Listener | None = None, **settings: Any) -> None:
        """A setting that is left out, or None, is looked for in the environment and then in `.env`.

        Its name there is `RESEARCH_ASSISTANT_<NAME>`.

        Args:
            listener: A function that gets steps, progress and notices, in place of progress bars.
        """
        if not (listener is None or callable(listener)):
            raise SettingsError("`listener` must be a function that takes one report.")
        self._listener: Listener = ProgressView() if listener is None else listener
        self._settings = Settings.load(**settings)
        self._resources = Resources(self._listener)
        with self._resources.close_on_error():
            self._session = Session.open(Arm(ArmSettings("", self._settings), self._resources))
        self._serial = magic.enrol(self)

    def ask(
        self, question: str, style: str | None = None, *, output: Any = None, files: Files = None
    ) -> Answer:
        """Answer one question, as the conversation's next turn.

        `style` holds for this turn, and `output` is the type of the answer's `value`. `files` are
        copied in for the rest of the conversation, and again whenever one has changed.
        """
        asked = _make_input(question, style, output, files)
        with show_live_steps(self._listener) as listener:
            return self._session.answer(replace(asked, listener=listener))

    async def aask(
        self, question: str, style: str | None = None, *, output: Any = None, files: Files = None
    ) -> Answer:
        """`ask`, without blocking the event loop."""
        asked = _make_input(question, style, output, files)
        with show_live_steps(self._listener) as listener:
            return await waiting.run_in_thread(
                lambda: self._session.answer(replace(asked, listener=listener))
            )

    def stream(
        self,
        question: str,
        style: str | None = None,
        *,
        output: Any = None,
        files: Files = None,
        progress: bool = False,
    ) -> Iterator[Any]:
        """`ask`, as `Event`s: the steps, the answer's tokens and, last, the answer.

        With `progress`, each `Progress` and `Notice` comes too, and does not go to the listener.
        """
        return waiting.iterate(
            partial(self._stream_to, _make_input(question, style, output, files), progress)
        )

    def astream(
        self,
        question: str,
        style: str | None = None,
        *,
        output: Any = None,
        files: Files = None,
        progress: bool = False,
    ) -> AsyncIterator[Any]:
        """`stream`, without blocking the event loop."""
        return waiting.aiterate(
            partial(self._stream_to, _make_input(question, style, output, files), progress)
        )

    def batch(
        self,
        questions: Any,
        name: str | None = None,
        concurrency: int | None = None,
        column: str | None = None,
        cluster: Any = None,
        *,
        template: str | None = None,
        output: Any = None,
        retry: Statuses = None,
    ) -> Batch:
        """Answer a list, DataFrame or file of questions, each alone. The same `name` resumes.

        `template`, such as "Is {drug} safe?", makes each question from its row. A `files` or
        `database` column gives each row its own.
        """
        request = self._make_study(name, concurrency, column, cluster, output, retry)
        return replace(request, template=template).batch(questions)

    def compare(
        self,
        questions: Any,
        styles: Sequence[str] | None = None,
        models: Sequence[str | BaseChatModel] | None = None,
        repeats: int = 1,
        scorer: Any = None,
        *,
        rubric: str = "",
        arms: Mapping[str, Any] | None = None,
        name: str | None = None,
        concurrency: int | None = None,
        column: str | None = None,
        cluster: Any = None,
        template: str | None = None,
        output: Any = None,
        retry: Statuses = None,
    ) -> Comparison:
        """Put the questions to several styles, models or `arms`, and say if any does better."""
        request = self._make_study(name, concurrency, column, cluster, output, retry)
        request = replace(request, template=template)
        return request.compare(questions, styles, models, repeats, scorer, arms, rubric)

    def extract(
        self,
        columns: Any,
        files: Files = None,
        *,
        rows: str | None = None,
        name: str | None = None,
        add: bool = False,
        concurrency: int | None = None,
        cluster: Any = None,
        retry: Statuses = None,
    ) -> Extraction:
        """A table with a row for each document, in which each cell has its quotation and page.

        With `rows`, such as "each outcome", a document gives as many rows as it has. With `add`,
        the table of that `name` keeps its own columns and documents beside these.
        """
        request = self._make_study(name, concurrency, None, cluster, None, retry)
        return (extend_extraction if add else extract)(
            request, columns, parse_patterns(files), rows
        )

    def ask_again(self, name: str, *, concurrency: int | None = None) -> Extraction:
        """The extraction of that name, after asking this assistant's model for its doubtful cells.

        A new value takes a cell's place only if it is better supported.
        """
        return ask_again(self._make_study(name, concurrency, None, None, None, None), name)

    def report(
        self,
        topic: str,
        files: Files | Extraction = None,
        *,
        table: Any = None,
        outline: Sequence[str] | Mapping[str, str] | None = None,
        name: str | None = None,
        concurrency: int | None = None,
        retry: Statuses = None,
    ) -> Answer:
        """A cited and checked report, as the conversation's next turn. The same `name` resumes.

        `table` is an `Extraction`, or its pooled result: the report then covers each of its
        studies, from the cells alone. `outline` lists the sections' headings.
        """
        request = self._make_study(name, concurrency, None, None, None, retry)
        if isinstance(files, Extraction) and table is None:
            files, table = None, files
        written = report(request, topic, parse_patterns(files), table, outline)
        return join_conversation(written, self._session.conversation)

    def records(self, files: Files) -> Records:
        """Read the records in databases' exports, and merge their duplicates. No model is used.

        `files` are names, folders or globs, in the workspace or elsewhere.
        """
        records = read_records(parse_patterns(files), self._session.arm.workspace)
        return replace(records, retractions=self._settings.retractions)

    def resume(self, name: str, *, concurrency: int | None = None, retry: Statuses = None) -> Any:
        """Run a stored study to its end, from its stored questions and settings; give its result.

        Keys, raised limits, and any model or tool that is a Python object come from this assistant.
        """
        result = resume(self._make_study(name, concurrency, None, None, None, retry), name)
        is_report = isinstance(result, Report)
        return join_conversation(result, self._session.conversation) if is_report else result

    def screen(
        self,
        files: Files | Mapping[str, Location],
        include: str | Sequence[str],
        exclude: str | Sequence[str] = (),
        *,
        name: str | None = None,
    ) -> Screening:
        """Screen the records of databases' exports by these criteria. No model is needed.

        Under the same `name`, later exports add only what is new, and every mark is kept.
        A dict names each file, for PRISMA: `{"Scopus": "export.ris"}`.
        """
        request = self._make_study(name, None, None, None, None, None)
        return screen(request, files, self._session.arm.workspace, include, exclude)

    def full_texts(self, screening: Screening) -> "pd.DataFrame":
        """A screening's included records, each with its paper in the workspace under `file`.

        Pass that column to `extract`. It is missing where no paper was found.
        """
        return list_full_texts(screening, self._get_library(), self._listener)

    def search(
        self,
        query: str,
        k: int = 10,
        *,
        files: Files = None,
        per_document: int = 1,
    ) -> list[Source]:
        """The `k` passages that match best, of the `files` if given. No chat model is used."""
        return self._session.arm.searcher.search(query, k, parse_patterns(files), per_document)

    def index(self) -> None:
        """Bring the workspace's index up to date now, on all cores and with no time limit."""
        self._get_library().index(self._session.arm.searcher.look_up)

    def library(self) -> "pd.DataFrame":
        """The workspace's documents and records, a row each: which paper it is, and any problem.

        `retracted` is True, False, or None where nothing could be checked.
        """
        library = self._get_library()
        entries = library.holdings(self._session.arm.searcher.look_up)
        return make_library_frame(entries, library.list_retracted(entries))

    def attach(self, **frames: Any) -> None:
        """Hand copies of DataFrames to the Python tool, as variables of these names."""
        self._resources.frames.update({name: freeze(name, frames[name]) for name in frames})

    def get(self, name: str) -> Any:
        """A copy of a variable of the Python tool: a DataFrame, an array or a plain value."""
        return self._session.fetch_value(name)

    def save(self, path: Location) -> Path:
        """Write the conversation as an `.ipynb` that runs again, with its data beside it."""
        return save_conversation(self.history, Path(path))

    @property
    def chat_model(self) -> BaseChatModel:
        """The LangChain model that the settings resolved to, for agents of your own."""
        return self._session.arm.model.chat

    @property
    def tools(self) -> dict[str, BaseTool]:
        """The LangChain tools by name. `invoke` gives the text that the model would see."""
        return dict(self._session.tools)

    @property
    def executor(self) -> ResearchExecutor:
        """The `AgentExecutor` that runs `ask`."""
        return self._session.executor()

    @property
    def history(self) -> list[Answer]:
        """The conversation's finished turns, oldest first."""
        retractions = self._settings.retractions
        return [flag_answer(each, retractions) for each in self._session.conversation.history]

    def reset(self) -> None:
        """Start the conversation afresh, with no earlier turns and no Python variables."""
        self._session.reset()

    def threads(self) -> list[str]:
        """The names of the conversations stored in `home`, the most recently used first."""
        self._session.conversation.store_waiting()
        return list_threads(self._resources.store(self._settings))

    def delete_thread(self, name: str) -> None:
        """Remove a conversation and all its files: those handed in, and those its tools wrote."""
        self._session.delete_thread(Thread(self._resources.store(self._settings), name))

    def close(self) -> None:
        """End the Python kernel and MCP servers, and let go of the database and the index."""
        magic.withdraw(self._serial)
        self._session.close()
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _get_library(self) -> Library:
        if not (library := self._resources.library(self._session.arm.settings)):
            raise SettingsError(
                "There is no library without a workspace. Pass `workspace=` a folder."
            )
        return library

    def _make_study(
        self,
        name: str | None,
        concurrency: int | None,
        column: str | None,
        cluster: Any,
        output: Any,
        retry: Statuses,
    ) -> StudyRequest:
        return StudyRequest(
            settings=self._settings,
            environment=self._resources.environment,
            frames=dict(self._resources.frames),
            listener=self._listener,
            name=name,
            concurrency=concurrency,
            column=column,
            cluster=cluster,
            output=_make_output_type(output),
            retry=retry,
        )

    def _stream_to(self, asked: TurnInput, progress: bool, put: Listener) -> None:
        with self._resources.report_to(put if progress else self._listener):
            self._session.answer(replace(asked, listener=put, streaming=True))


def _make_input(question: str, style: str | None, output: Any, files: Files) -> TurnInput:
    return TurnInput(question, style, parse_patterns(files) or (), _make_output_type(output))


def _make_output_type(output: Any) -> OutputType | None:
    return None if output is None else OutputType(output)
