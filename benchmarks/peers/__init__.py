"""Other agents from PyPI, in an environment of their own, on our model and our tools."""

import json
import subprocess
import sys
import time
from pathlib import Path

from research_assistant import Answer, ResearchAssistant, Step, Usage

PEERS = ("stock", "smolagents")
HERE = Path(__file__).parent


def install(folder: Path) -> Path:
    """The environment's Python."""
    python, done = folder / "bin" / "python", folder / "installed"
    if not done.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        pip = [python, "-m", "pip", "install", "--quiet", "-r", HERE / "requirements.txt"]
        subprocess.run(pip, check=True)
        done.touch()
    return python


class Peer:
    def __init__(self, name: str, python: Path, limits: dict) -> None:
        self._name, self._limits = name, limits
        self._process = subprocess.Popen(
            [python, HERE / "worker.py", name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def ask(self, question: str, assistant: ResearchAssistant) -> Answer:
        chat, steps = assistant.chat_model, []
        started = time.monotonic()
        self._send(
            {
                "question": question,
                "tools": _definitions(assistant),
                "base_url": str(chat.root_client.base_url),
                "api_key": chat.root_client.api_key,
                **self._limits,
            }
        )
        while "tool" in (message := json.loads(self._process.stdout.readline())):
            seen = assistant.tools[message["tool"]].invoke(message["args"])
            steps.append(Step(tool=message["tool"], args={"": message["args"]}, observation=seen))
            self._send(seen)
        input_tokens, output_tokens = message.pop("tokens")
        return Answer(
            question=question,
            steps=tuple(steps),
            usage=Usage(input_tokens=input_tokens, output_tokens=output_tokens),
            seconds=time.monotonic() - started,
            style=self._name,
            **message,
        )

    def close(self) -> None:
        self._process.communicate()

    def _send(self, message: object) -> None:
        print(json.dumps(message), file=self._process.stdin, flush=True)


def _definitions(assistant: ResearchAssistant) -> list[dict]:
    """The schema goes in the SQL tool's description, as smolagents' guide to SQL has it."""
    executor = assistant.executor
    return [
        tool | {"description": f"{tool['description']} Its tables:\n{executor.brief().schema}"}
        if name == "query_sqlite"
        else tool
        for name, tool in executor.agent.toolbox.definitions.items()
    ]
