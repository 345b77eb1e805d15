"""The search tool and its back ends: the workspace, online services and retrievers."""
