import pytest

from research_assistant.deadline import Deadline
from tests.chat_server import ChatServer
from tests.models import services

# For each provider: its stand-in, its key's variable, and its address's variable and path.
_PROVIDERS = {
    "openai": (services.OpenAI, "OPENAI_API_KEY", "OPENAI_API_BASE", "/v1"),
    "compatible": (services.OpenAI, "OPENAI_API_KEY", "OPENAI_BASE_URL", "/v1"),
    "azure": (services.OpenAI, "AZURE_OPENAI_API_KEY", "AZURE_OPENAI_ENDPOINT", "/"),
    "azure-v1": (services.OpenAI, "AZURE_OPENAI_API_KEY", "AZURE_OPENAI_ENDPOINT", "/openai/v1/"),
    "anthropic": (services.Anthropic, "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", ""),
    "gemini": (services.Gemini, "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL", ""),
    "ollama": (services.Ollama, "OLLAMA_API_KEY", "OLLAMA_HOST", ""),
    "ollama-v1": (services.Ollama, "OPENAI_API_KEY", "OPENAI_BASE_URL", "/v1"),
}


@pytest.fixture
def serve(monkeypatch):
    """Starts a provider's stand-in, and sets the variables that lead its real client there."""
    started = []

    def start(provider, tls=None):
        handler, key, address, path = _PROVIDERS[provider]
        started.append(ChatServer(handler, tls))
        monkeypatch.setenv(key, services.KEY)
        monkeypatch.setenv(address, started[-1].origin + path)
        return started[-1]

    yield start
    for server in started:
        server.close()


@pytest.fixture
def pauses(monkeypatch):
    """The waits between attempts, which are noted and not waited."""
    asked = []
    monkeypatch.setattr(Deadline, "sleep", lambda self, seconds: asked.append(seconds))
    return asked
