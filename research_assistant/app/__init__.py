"""The chat page: a Streamlit app over `ResearchAssistant`. `server` starts it; `page` draws it."""
