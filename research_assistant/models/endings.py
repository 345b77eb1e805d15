"""The reasons why a reply ended, from each provider's own words for them."""

from collections.abc import Mapping
from typing import Any

# Each is looked for within a reason, so "error" stands for "network_error" and "server_error" too.
LENGTH = {
    *("length", "max_tokens", "max_output_tokens", "token_limit", "context_window"),
    *("repetition", "continuation"),
}
FILTERED = {
    *("filter", "refusal", "safety", "sensitive", "recitation", "prohibited", "block", "toxic"),
    *("moderation", "guardrail", "spii", "language", "model_armor", "escalation"),
}
BROKEN = {
    *("error", "fail", "abort", "cancel", "interrupt", "timeout", "time_limit", "overload"),
    *("insufficient", "other", "malformed", "unexpected", "too_many", "missing"),
}


def read_ending(metadata: Mapping[str, Any]) -> tuple[str, str]:
    """Return why a reply ended: as a key of the sets above, and in the server's own words."""
    if blocked := _get_field(metadata.get("prompt_feedback"), "block_reason"):
        return "block", f"the prompt was blocked as {getattr(blocked, 'name', blocked)}"
    reasons = [metadata.get(key) for key in ("finish_reason", "stop_reason", "done_reason")]
    reasons.append(_get_field(metadata.get("incomplete_details"), "reason"))
    said = str(next(filter(None, reasons), ""))
    # Gemini's compatible endpoint adds a detail, as in "content_filter: RECITATION".
    reason = said.partition(":")[0].lower()
    return next((key for key in (*LENGTH, *FILTERED, *BROKEN) if key in reason), reason), said


def check_complete(metadata: Mapping[str, Any], *, needs_reason: bool) -> None:
    """Raise a retryable `ConnectionError` if the reply broke off, or lacks a needed reason."""
    ending, said = read_ending(metadata)
    if ending in BROKEN:
        raise ConnectionError(f"The server broke off its reply ({said}).")
    if needs_reason and not ending:
        raise ConnectionError("The server's reply ended before it was complete.")


def _get_field(holder: Any, name: str) -> Any:
    return holder.get(name) if isinstance(holder, dict) else None
