"""The command that indexes the workspace."""

import research_assistant
from research_assistant.cli.flags import AsJson, Options, with_settings


@with_settings
def index(options: Options, as_json: AsJson = False) -> None:
    """Bring the workspace's index up to date now. --json lists its documents."""
    with research_assistant.ResearchAssistant(**options) as assistant:
        assistant.index()
        library = assistant.library()
    if as_json:
        print(library.to_json(orient="records"))
        return
    known, problems = (sum(library[column] != "") for column in ("authors", "problem"))
    print(f"Documents: {len(library)}. With known authors: {known}. With a problem: {problems}.")
