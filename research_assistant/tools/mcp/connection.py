"""The connection to one MCP server, for blocking code. A server that has died is started again."""

import asyncio
import logging
import tempfile
import threading
import weakref
from concurrent.futures import Future, wait
from contextlib import AsyncExitStack
from typing import Any

from research_assistant import waiting
from research_assistant.deadline import Deadline
from research_assistant.errors import SettingsError, ToolError, import_extra
from research_assistant.network import find_proxy, make_ssl_context
from research_assistant.redaction import redact
from research_assistant.tools.mcp.config import ServerConfig
from research_assistant.tools.mcp.supervisor import supervise

_START_SECONDS = 10.0
"""The time that a server has to start, on top of `tool_timeout`."""
_STOP_SECONDS = 10.0
_LOG_CHARS = 400
_MOST_PAGES = 100

# The SDK logs each failure with a traceback, and Python would print that. We report them ourselves.
logging.getLogger("mcp").addHandler(logging.NullHandler())


class _Link:
    """One run of a server, held by one task, as the SDK's client must be closed where it opened."""

    def __init__(self, config: ServerConfig) -> None:
        self._config, self._loop = config, waiting.get_background_loop()
        self._log = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        self.ready: Future[tuple[Any, list[Any]]] = Future()
        """The client and the server's tools."""
        self.ended: Future[None] = Future()
        self._cause = ""
        self._loop.call_soon_threadsafe(self._begin)

    def explain(self, error: BaseException | None = None) -> str:
        """What went wrong, with the end of what the server wrote to standard error."""
        self._log.seek(0)
        said = redact(self._log.read(), self._config.secrets, error=True).strip()[-_LOG_CHARS:]
        cause = redact(self._cause or str(error or ""), self._config.secrets, error=True)
        return f"{cause.rstrip('.')}." + (f" It wrote: {said}" if said else "")

    def stop(self) -> None:
        self._loop.call_soon_threadsafe(lambda: self._task.cancel())
        wait([self.ended], _STOP_SECONDS)
        self._log.close()

    def _begin(self) -> None:
        self._task = self._loop.create_task(self._keep_open())
        self._task.add_done_callback(lambda _: self.ended.set_result(None))

    async def _keep_open(self) -> None:
        from mcp import Client

        try:
            async with AsyncExitStack() as stack:
                client = await stack.enter_async_context(Client(await self._open_transport(stack)))
                pages = [await client.list_tools()]
                while pages[-1].next_cursor and len(pages) < _MOST_PAGES:
                    pages.append(await client.list_tools(cursor=pages[-1].next_cursor))
                self.ready.set_result((client, [tool for page in pages for tool in page.tools]))
                await asyncio.Event().wait()
        except Exception as group:
            error: BaseException = group
            while isinstance(error, BaseExceptionGroup):
                error = error.exceptions[0]
            self._cause = str(error) or type(error).__name__
            if not self.ready.done():
                self.ready.set_exception(ConnectionError())

    async def _open_transport(self, stack: AsyncExitStack) -> Any:
        import httpx2
        from mcp.client.sse import sse_client
        from mcp.client.stdio import StdioServerParameters, stdio_client
        from mcp.client.streamable_http import streamable_http_client

        config = self._config
        if config.command:
            command, *args = supervise([config.command, *config.args])
            start = StdioServerParameters(
                command=command, args=args, env=config.env, cwd=config.cwd
            )
            return stdio_client(start, errlog=self._log)

        def http(*_: Any, **__: Any) -> Any:
            route: dict[str, Any] = {"proxy": find_proxy(config.url), "verify": make_ssl_context()}
            return httpx2.AsyncClient(
                headers=config.headers, timeout=None, trust_env=False, **route
            )

        if config.type == "sse":
            return sse_client(config.url, httpx_client_factory=http)
        client = await stack.enter_async_context(http())
        return streamable_http_client(config.url, http_client=client)


class Connection:
    """A running server, which ends at `close`, when nothing refers to it, or with this process."""

    def __init__(self, config: ServerConfig, tool_timeout: float) -> None:
        import_extra("mcp", "mcp")
        self.config, self._lock = config, threading.Lock()
        try:
            self.tools = self._start(Deadline.current().within(tool_timeout + _START_SECONDS))
        except ToolError as error:
            raise SettingsError(f"{error} Check its entry in `mcp`.") from None

    def call(self, tool: str, args: dict[str, Any]) -> Any:
        """The tool's `CallToolResult`, before the present deadline."""
        from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

        deadline, name = Deadline.current(), self.config.name
        with self._lock:
            if self._link.ended.done() or not self._link.ready.done():
                self.close()
                self._start(deadline)
            link = self._link
        call = link.ready.result()[0].call_tool(tool, args)
        running = asyncio.run_coroutine_threadsafe(call, waiting.get_background_loop())
        try:
            return waiting.finish(running, deadline)
        except waiting.Expired:
            running.cancel()
            raise ToolError(f"The MCP server `{name}` did not finish `{tool}` in time.") from None
        except (ConnectionClosedError, SessionNotFoundError) as error:
            with self._lock:
                cause = link.explain(error) if link is self._link and self._stop.alive else ""
                if link is self._link:
                    self.close()
            raise ToolError(
                f"The MCP server `{name}` has stopped. The next call starts it afresh. {cause}"
            ) from None
        except Exception as error:
            raise ToolError(f"The MCP server `{name}` failed: {error}") from None

    def close(self) -> None:
        self._stop()

    def _start(self, deadline: Deadline) -> list[Any]:
        self._link = link = _Link(self.config)
        self._stop = weakref.finalize(self, link.stop)
        try:
            return waiting.finish(link.ready, deadline)[1]
        except (ConnectionError, waiting.Expired) as error:
            late = TimeoutError("it gave no answer in time. Raise `tool_timeout` if it is slow")
            cause = link.explain(late if isinstance(error, waiting.Expired) else None)
            self.close()
            raise ToolError(f"The MCP server `{self.config.name}` did not start: {cause}") from None
        except BaseException:
            self.close()
            raise
