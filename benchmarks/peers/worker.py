"""Runs a peer, in the peers' own environment. Questions and tool calls cross as lines of JSON."""

import json
import sys
import warnings
from typing import Literal

CHANNEL, sys.stdout = sys.stdout, sys.stderr


def send(**message: object) -> None:
    print(json.dumps(message, default=str), file=CHANNEL, flush=True)


def call_tool(name: str, args: object) -> str:
    send(tool=name, args=args)
    return json.loads(sys.stdin.readline())


def stock(task: dict) -> tuple[str, bool, int, int]:
    """The structured-chat agent with LangChain's own prompt.

    Its parser is that of `create_structured_chat_agent`. The older one takes a call that has no
    code fence for the answer, and this model seldom writes the fence.
    """
    from langchain_classic.agents import AgentExecutor, StructuredChatAgent
    from langchain_classic.agents.output_parsers import JSONAgentOutputParser
    from langchain_core.callbacks import UsageMetadataCallbackHandler
    from langchain_core.tools import StructuredTool
    from langchain_openai import ChatOpenAI
    from pydantic import create_model

    def arguments(schema: dict) -> type:
        """Unlike a JSON schema, a class lets the input be a bare text, as on a usual tool."""
        fields = {
            key: (
                Literal[*field["enum"]]
                if "enum" in field
                else int
                if field.get("type") == "integer"
                else str
            )
            for key, field in schema["properties"].items()
        }
        needed = schema["required"]
        return create_model(
            "Arguments", **{k: (kind, ... if k in needed else None) for k, kind in fields.items()}
        )

    tools = [
        StructuredTool(
            name=tool["name"],
            # Its prompt is a template.
            description=tool["description"].replace("{", "{{").replace("}", "}}"),
            args_schema=arguments(tool["parameters"]),
            handle_validation_error=True,
            func=lambda *text, name=tool["name"], **args: call_tool(
                name, text[0] if text else args
            ),
        )
        for tool in task["tools"]
    ]
    model = ChatOpenAI(
        model="local",
        base_url=task["base_url"],
        api_key=task["api_key"],
        temperature=0,
        extra_body={"max_tokens": task["max_tokens"]},
        stream_usage=True,
    )
    executor = AgentExecutor(
        agent=StructuredChatAgent.from_llm_and_tools(
            model, tools, output_parser=JSONAgentOutputParser()
        ),
        tools=tools,
        max_iterations=task["max_steps"] + 1,  # It counts the answer as a step.
        max_execution_time=task["timeout"],
        handle_parsing_errors=True,
    )
    counter = UsageMetadataCallbackHandler()
    text = str(executor.invoke({"input": task["question"]}, {"callbacks": [counter]})["output"])
    used = next(iter(counter.usage_metadata.values()))
    return text, not text.startswith("Agent stopped"), used["input_tokens"], used["output_tokens"]


def smolagents(task: dict) -> tuple[str, bool, int, int]:
    """`CodeAgent`, which runs Python itself. Its answer at the step limit counts too."""
    from smolagents import CodeAgent, OpenAIServerModel, Tool

    def wrap(definition: dict) -> Tool:
        parameters = definition["parameters"]

        class Wrapped(Tool):
            name, description = definition["name"], definition["description"]
            output_type, skip_forward_signature_validation = "string", True
            inputs = {
                key: {"type": field.get("type", "string"), "description": key.replace("_", " ")}
                | ({} if key in parameters["required"] else {"nullable": True})
                for key, field in parameters["properties"].items()
            }

            def forward(self, *values: object, **args: object) -> str:
                return call_tool(self.name, dict(zip(self.inputs, values, strict=False)) | args)

        return Wrapped()

    model = OpenAIServerModel(
        "local",
        api_base=task["base_url"],
        api_key=task["api_key"],
        temperature=0,
        max_tokens=task["max_tokens"],
    )
    tools = [wrap(tool) for tool in task["tools"] if tool["name"] != "execute_python_code"]
    agent = CodeAgent(tools=tools, model=model, max_steps=task["max_steps"], verbosity_level=-1)
    text = str(agent.run(task["question"]))
    used = agent.monitor.get_total_token_counts()
    return text, True, used.input_tokens, used.output_tokens


def main() -> None:
    warnings.simplefilter("ignore")
    peer = {"stock": stock, "smolagents": smolagents}[sys.argv[1]]
    while line := sys.stdin.readline():
        try:
            text, answered, input_tokens, output_tokens = peer(json.loads(line))
        except Exception as error:
            send(text="", status="error", error=repr(error), tokens=[0, 0])
        else:
            status = "answered" if answered else "step_limit"
            send(text=text, status=status, error=None, tokens=[input_tokens, output_tokens])


if __name__ == "__main__":
    main()
