"""The agent: its styles, its loop and its memory."""

import warnings

# langchain-classic imports langchain-community, which warns of its retirement and changes the
# process's warning filters. Neither should reach the user.
with warnings.catch_warnings(record=True):
    warnings.simplefilter("ignore")
    import langchain_classic.agents
    import langchain_classic.memory  # noqa: F401
