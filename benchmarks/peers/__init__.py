"""Other agents, on our model and our tools: smolagents, and LangChain's `create_agent`."""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from langchain.agents import create_agent
from langgraph.errors import GraphRecursionError

from research_assistant import Answer, ResearchAssistant, Step, Usage

HERE = Path(__file__).parent
LIMITS = {"max_steps": 3, "max_tokens": 512, "timeout": 600}


def install(folder: Path) -> Path:
    """The environment's Python."""
    python, done = folder / "bin" / "python", folder / "installed"
    if not done.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        pip = [python, "-m", "pip", "install", "--quiet", "-r", HERE / "requirements.txt"]
        subprocess.run(pip, check=True)
        done.touch()
    return python


def ask_create_agent(turns: list[str], assistant: ResearchAssistant) -> Answer:
    """It gets our briefing, and our chat model, which adds tool calls where a template has none."""
    briefing = f"You are a careful research assistant.\n{assistant.executor.brief().text}"
    agent = create_agent(
        assistant.chat_model, list(assistant.tools.values()), system_prompt=briefing
    )
    config, conversation = {"recursion_limit": 2 * LIMITS["max_steps"] + 2}, []
    for question in turns:
        started, before = time.monotonic(), len(conversation)
        asked = {"messages": [*conversation, ("human", question)]}
        with suppress(GraphRecursionError):
            for state in agent.stream(asked, config, stream_mode="values"):
                conversation = state["messages"]
    messages = conversation[before:]
    answered = messages[-1].type == "ai" and not messages[-1].tool_calls
    used = [m.usage_metadata for m in messages if m.type == "ai" and m.usage_metadata]
    return Answer(
        question=question,
        usage=Usage(**{k: sum(u[k] for u in used) for k in ("input_tokens", "output_tokens")}),
        text=messages[-1].text if answered else "",
        status="answered" if answered else "step_limit",
        steps=tuple(
            Step(tool=m.name, args={}, observation=m.text) for m in messages if m.type == "tool"
        ),
        seconds=time.monotonic() - started,
        style="create_agent",
    )


class Smolagents:
    def __init__(self, python: Path) -> None:
        self._process = subprocess.Popen(
            [python, HERE / "worker.py"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def ask(self, turns: list[str], assistant: ResearchAssistant) -> Answer:
        """It is asked the last turn alone, beside copies of the workspace's tables."""
        question, workspace = turns[-1], assistant.executor.tool_context.workspace
        with tempfile.TemporaryDirectory() as folder:
            for table in workspace.root.glob("*.csv") if workspace else ():
                shutil.copyfile(table, Path(folder, table.name))
            return self._ask(question, assistant, folder)

    def _ask(self, question: str, assistant: ResearchAssistant, folder: str) -> Answer:
        chat, steps = assistant.chat_model, []
        started = time.monotonic()
        self._send(
            {
                "question": question,
                "folder": folder,
                "tools": _definitions(assistant),
                "base_url": str(chat.root_client.base_url),
                "api_key": chat.root_client.api_key,
                **LIMITS,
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
            style="smolagents",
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
