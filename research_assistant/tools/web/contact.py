"""The User-Agent header. Wikipedia allows far more requests to those that give a contact."""

import functools
import string
from collections.abc import Mapping
from importlib.metadata import version
from urllib.parse import quote

from research_assistant.settings import PREFIX

CONTACT_VARIABLE = f"{PREFIX}CONTACT"
CONTACT_ADVICE = f"an email address in {CONTACT_VARIABLE} raises the limit"


def read_contact(environment: Mapping[str, str]) -> str:
    """The user's contact, fit for a header; empty if they gave none."""
    return quote(environment.get(CONTACT_VARIABLE, "").strip(), safe=f"{string.punctuation} ")


@functools.cache
def build_user_agent(contact: str) -> str:
    """The User-Agent header, in the form that Wikimedia asks for."""
    return f"research-assistant/{version('research-assistant')} ({contact or 'a Python library'})"
