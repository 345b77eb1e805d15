"""The commands that serve others: `app`, the page, and `mcp`."""

from typing import Annotated

import typer

from research_assistant.cli.flags import Options, with_settings
from research_assistant.errors import import_extra


@with_settings
def app(
    options: Options,
    port: Annotated[int, typer.Option(min=1, max=65535, help="The page's port.")] = 8501,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Do not open the page.")] = False,
) -> None:
    """Serve the page on this computer, at an address with a token."""
    import_extra("flask", "app")
    import_extra("waitress", "app")
    from research_assistant.app.server import serve

    serve(options, port, not no_browser)


@with_settings
def mcp(options: Options) -> None:
    """Offer the tools and `ask` to an MCP client, over standard input and output."""
    import_extra("mcp", "mcp")
    from research_assistant.mcp.server import serve

    serve(options)
