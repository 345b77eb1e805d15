"""Runs smolagents in its own environment. Questions and tool calls cross as lines of JSON."""

import json
import os
import sys
import warnings

CHANNEL, sys.stdout = sys.stdout, sys.stderr


def send(**message: object) -> None:
    print(json.dumps(message, default=str), file=CHANNEL, flush=True)


def call_tool(name: str, args: object) -> str:
    send(tool=name, args=args)
    return json.loads(sys.stdin.readline())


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
    os.chdir(task["folder"])
    agent = CodeAgent(
        tools=tools,
        model=model,
        max_steps=task["max_steps"],
        verbosity_level=-1,
        additional_authorized_imports=["pandas.*", "numpy.*", "scipy.*", "sklearn.*"],
    )
    text = str(agent.run(task["question"]))
    used = agent.monitor.get_total_token_counts()
    return text, True, used.input_tokens, used.output_tokens


def main() -> None:
    warnings.simplefilter("ignore")
    while line := sys.stdin.readline():
        try:
            text, answered, input_tokens, output_tokens = smolagents(json.loads(line))
        except Exception as error:
            send(text="", status="error", error=repr(error), tokens=[0, 0])
        else:
            status = "answered" if answered else "step_limit"
            send(text=text, status=status, error=None, tokens=[input_tokens, output_tokens])


if __name__ == "__main__":
    main()
