"""The description of an online search service, and how it is opened with the user's settings."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import httpx

from research_assistant.errors import SettingsError, ToolError, import_extra
from research_assistant.results import Source
from research_assistant.settings import PREFIX
from research_assistant.tools.search.online.client import Client, get_limiter
from research_assistant.tools.search.online.query_syntax import (
    Identifiers,
    has_tags,
    split_identifiers,
)
from research_assistant.tools.search.remote import Remote
from research_assistant.tools.web.contact import read_contact
from research_assistant.tools.web.guard import HostGuard


@dataclass(frozen=True, kw_only=True)
class SearchAccess:
    """The user's keys, and the hosts that a search may reach."""

    environment: Mapping[str, str] = field(default_factory=dict, repr=False)
    offline: bool = False
    allow_hosts: tuple[str, ...] = ()

    def allows(self, url: str) -> bool:
        if not self.offline:
            return True
        # Only names are compared: offline, not even a look-up may leave the machine.
        guard = HostGuard(offline=True, allow_hosts=self.allow_hosts, resolver=lambda host: [host])
        try:
            return bool(guard.find_addresses(httpx.URL(url)))
        except ToolError:
            return False


@dataclass(frozen=True, kw_only=True)
class Service:
    """An online search service: its address, its limits and the functions that query it."""

    about: str
    """What it searches, in the few words that the model is told."""
    search: Callable[[Client, str, int], Sequence[Source]]
    look_up: Callable[[Client, Identifiers], Sequence[Source]] | None = None
    """Finds papers by DOI or arXiv id, which `search` is then not given."""
    longest_query: int | None = None
    url: str = ""
    """The base URL. A service with no single host has none, and so never runs offline."""
    languages: tuple[str, ...] = ("en",)
    """What `{lang}` in the URL can stand for."""
    interval: float
    """The least seconds between two requests."""
    slowdown_without_contact: float = 1
    """How many times longer that is for a user who gives no contact."""
    connections: int = 3
    throttled: tuple[int, ...] = (429,)
    key_variable: str = ""
    needs_key: bool = False
    needs_module: str = ""

    def open(self, name: str, access: SearchAccess) -> Remote | None:
        """The back end, or None when `offline` rules it out. Nothing is contacted."""
        url = self._read_base_url(name, access.environment)
        if not any(access.allows(url.replace("{lang}", each)) for each in self.languages):
            return None
        key = access.environment.get(self.key_variable, "").strip()
        if self.needs_key and not key:
            raise SettingsError(
                f'The "{name}" search needs a key. Set {self.key_variable}, '
                "or take it out of `search`."
            )
        if not (key.isascii() and key.isprintable()):
            raise SettingsError(f"{self.key_variable} holds odd characters. Copy the key again.")
        if self.needs_module:
            import_extra(self.needs_module, "web")
        contact = read_contact(access.environment)
        interval = self.interval * (1 if contact else self.slowdown_without_contact)
        client = Client(
            url=url,
            limiter=get_limiter(name, url, interval, self.connections),
            allowed=access.allows,
            key=key,
            key_variable=self.key_variable,
            contact=contact,
            wants_contact=self.slowdown_without_contact > 1,
            throttled=self.throttled,
        )
        return Remote(
            name,
            self.about,
            partial(self._find, client),
            access.environment,
            limiter=client.limiter,
            longest_query=self.longest_query,
        )

    def _find(self, client: Client, query: str, k: int) -> Sequence[Source]:
        """Look up the papers that the query names by id, then search for its other words."""
        identifiers, rest = split_identifiers(query)
        if not (self.look_up and identifiers) or has_tags(query):
            return self.search(client, query, k)
        named = self.look_up(client, identifiers)
        return [*named, *self.search(client, rest, k)] if any(map(str.isalnum, rest)) else named

    def _read_base_url(self, name: str, environment: Mapping[str, str]) -> str:
        variable = f"{PREFIX}{name.upper()}_URL"
        if not self.url:
            return ""
        url = environment.get(variable, self.url).strip().rstrip("/")
        try:
            parsed = httpx.URL(url.replace("{lang}", "en"))
        except httpx.InvalidURL:
            parsed = httpx.URL()
        if parsed.scheme not in ("http", "https") or not parsed.host:
            raise SettingsError(f"{variable} is not a URL. Give one such as {self.url}.")
        return url
