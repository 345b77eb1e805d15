"""What all requests share: the settings, the store, and the work that is under way."""

import traceback
from collections.abc import Callable, Mapping
from typing import Any

from research_assistant.app.conversations import Conversations
from research_assistant.app.screenings import Screenings
from research_assistant.app.work import Work, Works
from research_assistant.assistant import ResearchAssistant
from research_assistant.display.translation import reword, translate
from research_assistant.errors import ResearchAssistantError, SettingsError
from research_assistant.events import Listener, ignore
from research_assistant.redaction import redact
from research_assistant.runtime.resources import Resources
from research_assistant.settings import Settings
from research_assistant.store.studies import StoredStudy
from research_assistant.store.threads import make_folder_name
from research_assistant.stored import load
from research_assistant.workspace import prepare_home

STUDY = "study:"
"""What the key of a study's work starts with. The study's name follows."""

NO_SERVERS: dict[str, Any] = {"mcp": {"mcpServers": {}}}
"""The settings of an assistant that calls no tool, and so need not start any MCP server."""

_ACCEPTING_SECONDS = 15.0


class Site:
    """The server's state. All that must outlast the server is in the store."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self._options, self.settings = options, Settings.load(**options)
        self.id = make_folder_name(str(self.settings.home))[-8:]
        """Keeps a browser's drafts apart from those of another `home` on the same port."""
        self.works = Works()
        self.reader = self.make_assistant(ignore, **NO_SERVERS)
        """An assistant for what asks no model, such as searching."""
        self.resources = Resources(ignore)
        prepare_home(self.settings.home)
        self.store = self.resources.store(self.settings)
        self.conversations = Conversations(self.store, self.works, self.make_assistant)
        self.screenings = Screenings(self.store)

    def make_assistant(self, listener: Listener, **changes: Any) -> ResearchAssistant:
        return ResearchAssistant(**{**self._options, **changes}, listener=listener)

    def load(self, name: str) -> Any:
        """A stored study, as it is now."""
        return load(name, self.settings.home)

    def open_stored(self, name: str) -> StoredStudy:
        return StoredStudy(self.store, name)

    def get_work(self, name: str) -> Work | None:
        """The latest work on the study of that name."""
        return self.works.get(STUDY + name)

    def start_study(
        self, name: str, job: Callable[[ResearchAssistant], object], **changes: Any
    ) -> Work:
        """Run a job on a study in the background. If it refuses its input, that is raised here.

        While the study has a job running, no second one starts.
        """

        def run(work: Work) -> None:
            with self.make_assistant(work.listen, **changes) as assistant:
                job(assistant)

        work = self.works.start(STUDY + name, run)
        work.under_way.wait(_ACCEPTING_SECONDS)
        if error := work.error:
            self.works.dismiss(work.key)
            raise error
        return work

    def check_idle(self, name: str) -> None:
        """Refuse a change to a study that is running, which would otherwise be dropped."""
        if self.works.is_running(STUDY + name):
            said = translate("“{name}” is running. Wait for it to end, or stop it.", name=name)
            raise SettingsError(said)

    def explain(self, error: BaseException) -> str:
        """An error in plain words, with keys masked."""
        if isinstance(error, ResearchAssistantError):
            said = reword(str(error)) or translate("That cannot be done from this page.")
        else:
            said = translate("Something went wrong: {cause}", cause=str(error) or repr(error))
        return redact(said, self.resources.secrets(self.settings))

    def write_traceback(self, error: BaseException) -> str:
        text = "".join(traceback.format_exception(error))
        return redact(text, self.resources.secrets(self.settings))

    def close(self) -> None:
        self.works.close()
        self.conversations.close()
        self.reader.close()
        self.resources.close()
