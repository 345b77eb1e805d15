"""`ResearchAssistant`, which wires the parts together."""

from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from os import PathLike
from typing import Any, Literal, Self

from langchain_core.language_models import BaseChatModel
from langchain_core.prompts import BasePromptTemplate
from langchain_core.tools import BaseTool

from research_assistant import waiting
from research_assistant.display import magic
from research_assistant.agents.executor import ResearchExecutor
from research_assistant.display.live import live_steps
from research_assistant.display.progress import ProgressView
from research_assistant.events import Event, Report
from research_assistant.factory import AssistantFactory
from research_assistant.resources import Resources
from research_assistant.results import Answer, Source
from research_assistant.session import Session
from research_assistant.settings import Settings
from research_assistant.store.threads import Thread, thread_names
from research_assistant.studies.batch import Batch
from research_assistant.studies.comparison import Comparison
from research_assistant.studies.request import Launch
from research_assistant.tools.python.frames import freeze

Location = str | PathLike[str]


class ResearchAssistant:
    """Answers questions from your documents, your database and the web.

    An argument left as None comes from `RESEARCH_ASSISTANT_<NAME>` in the environment or `.env`,
    or else has the default that docs/settings.md gives.
    """

    def __init__(
        self,
        *,
        model: str | BaseChatModel | None = None,
        base_url: str | None = None,
        api_key: str | None = None,
        temperature: float | None = None,
        max_tokens: int | None = None,
        context_tokens: int | None = None,
        model_options: Mapping[str, Any] | None = None,
        guidance: Literal["auto", "on", "off"] | None = None,
        style: str | None = None,
        workspace: Location | None = None,
        database: Location | None = None,
        search: Sequence[Any] | None = None,
        offline: bool | None = None,
        allow_hosts: Sequence[str] | None = None,
        tools: Sequence[BaseTool | Callable[..., Any]] | None = None,
        instructions: str | None = None,
        prompt: str | BasePromptTemplate[Any] | None = None,
        thread: str | None = None,
        home: Location | None = None,
        max_steps: int | None = None,
        timeout: float | None = None,
        max_cost: float | None = None,
        on_limit: Literal["generate", "force"] | None = None,
        tool_timeout: float | None = None,
        max_observation_chars: int | None = None,
        sandbox: str | None = None,
        verify: Literal["flag", "repair", "off"] | None = None,
        record: Location | None = None,
        replay: Location | None = None,
    ) -> None:
        settings = Settings.load(**{k: v for k, v in locals().items() if k != "self"})
        self._resources = Resources(settings, ProgressView())
        self._session = Session.open(self._resources)
        self._serial = magic.enrol(self)

    def ask(self, question: str, style: str | None = None) -> Answer:
        """Answer one question, as the conversation's next turn. `style` holds for this turn."""
        with live_steps(self._resources.listener) as listener:
            return self._session.executor(style).answer(question, listener)

    async def aask(self, question: str, style: str | None = None) -> Answer:
        """`ask`, without blocking the event loop."""
        with live_steps(self._resources.listener) as listener:
            return await waiting.in_thread(
                lambda: self._session.executor(style).answer(question, listener)
            )

    def stream(self, question: str, style: str | None = None) -> Iterator[Event]:
        """`ask`, as events: the steps, the answer's tokens and, last, the answer."""
        return waiting.iterate(lambda put: self._produce(put, question, style))

    def astream(self, question: str, style: str | None = None) -> AsyncIterator[Event]:
        """`stream`, without blocking the event loop."""
        return waiting.aiterate(lambda put: self._produce(put, question, style))

    def batch(
        self,
        questions: Any,
        name: str | None = None,
        concurrency: int | None = None,
        column: str | None = None,
        cluster: Any = None,
    ) -> Batch:
        """Answer a list, DataFrame or file of questions, each alone. The same `name` resumes."""
        return self._launch(name, concurrency, column, cluster).batch(questions)

    def compare(
        self,
        questions: Any,
        styles: Sequence[str] | None = None,
        models: Sequence[str | BaseChatModel] | None = None,
        repeats: int = 1,
        scorer: Any = None,
        *,
        name: str | None = None,
        concurrency: int | None = None,
        column: str | None = None,
        cluster: Any = None,
    ) -> Comparison:
        """Put the questions to every style of every model, and say whether any does better."""
        launch = self._launch(name, concurrency, column, cluster)
        return launch.compare(questions, styles, models, repeats, scorer)

    def search(self, query: str, k: int = 10) -> list[Source]:
        """The `k` documents that match best, each with its best passage. No model is used."""
        return self._resources.searcher.search(query, k)

    def attach(self, **frames: Any) -> None:
        """Hand copies of DataFrames to the Python tool, as variables of these names."""
        self._resources.frames.update({name: freeze(name, frames[name]) for name in frames})

    @property
    def chat_model(self) -> BaseChatModel:
        """The LangChain model that the settings resolved to, for agents of your own."""
        return self._session.engine.model.chat

    @property
    def tools(self) -> dict[str, BaseTool]:
        """The tools by name. `invoke` gives the text that the model would see."""
        return dict(self._session.tools)

    @property
    def executor(self) -> ResearchExecutor:
        """The `AgentExecutor`, with the same memory and limits as `ask`."""
        return self._session.executor()

    @property
    def history(self) -> list[Answer]:
        """The conversation's finished turns, oldest first."""
        return self._session.conversation.history

    def reset(self) -> None:
        """Start the conversation afresh, with no earlier turns and no Python variables."""
        with self._session.conversation.taking_turn():
            self._session.conversation.reset()
            self._session.close()

    def threads(self) -> list[str]:
        """The names of the conversations stored in `home`, the most recently used first."""
        return thread_names(self._resources.store)

    def delete_thread(self, name: str) -> None:
        """Remove a conversation from the store. The files that its tools wrote stay."""
        Thread(self._resources.store, name).delete()

    def close(self) -> None:
        """End the Python kernel, and let go of the database and the index."""
        magic.withdraw(self._serial)
        self._session.close()
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _launch(
        self, name: str | None, concurrency: int | None, column: str | None, cluster: Any
    ) -> Launch:
        resources = self._resources
        return Launch(
            factory=AssistantFactory(
                resources.settings, resources.environment, dict(resources.frames)
            ),
            listener=resources.listener,
            name=name,
            concurrency=concurrency,
            column=column,
            cluster=cluster,
        )

    def _produce(self, put: Callable[[Event], None], question: str, style: str | None) -> None:
        def listener(report: Report) -> None:
            if isinstance(report, Event):
                put(report)

        self._session.executor(style).answer(question, listener, streaming=True)
