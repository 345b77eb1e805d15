"""Other agent loops on a scripted server, each a function from a question to its answer."""

import json
import warnings
from collections.abc import Callable
from pathlib import Path

import openai
from langchain.agents import create_agent
from langchain_classic.agents import AgentExecutor, create_tool_calling_agent
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.tools import BaseTool, tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langchain_openai import ChatOpenAI

from research_assistant import ResearchAssistant
from research_assistant.sample import copy_sample

Loop = Callable[[str], str]
SYSTEM = "You are a careful research assistant."
CALLS = [{"title": "Attention Is All You Need"}, {"title": "BERT"}]


@tool
def count_citations(title: str) -> str:
    """How often a paper has been cited."""
    return f"{title}: 95000"


def our_assistant(url: str, folder: Path) -> ResearchAssistant:
    """With the five tools on the sample workspace, and a sixth that takes no time."""
    return ResearchAssistant(
        model="scripted",
        base_url=url,
        workspace=copy_sample(folder / "workspace"),
        home=folder / "home",
        offline=True,
        tools=[count_citations],
    )


def other_loops(url: str, assistant: ResearchAssistant) -> dict[str, Loop]:
    """They get the same six tools, and have no memory, checks or store."""
    warnings.simplefilter("ignore")
    tools = list((assistant.tools | {count_citations.name: count_citations}).values())
    model = ChatOpenAI(model="scripted", base_url=url, api_key="none")
    prompt = ChatPromptTemplate(
        [("system", SYSTEM), ("human", "{input}"), ("placeholder", "{agent_scratchpad}")]
    )
    agent = create_tool_calling_agent(model, tools, prompt)
    stock = AgentExecutor(agent=agent, tools=tools)
    unstreamed = AgentExecutor(agent=agent, tools=tools, stream_runnable=False)
    graph = create_agent(model, tools, system_prompt=SYSTEM)
    return {
        "bare openai loop": bare_loop(url, tools),
        "stock AgentExecutor": lambda text: stock.invoke({"input": text})["output"],
        "stock, unstreamed": lambda text: unstreamed.invoke({"input": text})["output"],
        "create_agent": lambda text: graph.invoke({"messages": text})["messages"][-1].text,
    }


def bare_loop(url: str, tools: list[BaseTool]) -> Loop:
    create = openai.OpenAI(base_url=url, api_key="none").chat.completions.create
    definitions = [convert_to_openai_tool(each) for each in tools]

    def ask(question: str) -> str:
        messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": question}]
        while True:
            reply = create(model="scripted", messages=messages, tools=definitions)
            message = reply.choices[0].message
            if not message.tool_calls:
                return message.content
            messages.append(message.model_dump(exclude_none=True))
            for call in message.tool_calls:
                result = count_citations.func(**json.loads(call.function.arguments))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result})

    return ask
