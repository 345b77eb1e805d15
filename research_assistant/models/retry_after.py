"""How long a server asks its client to wait."""

import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds in a response's `Retry-After` or `retry-after-ms`; None if there are none."""
    try:
        for name, unit in (("retry-after-ms", 1000), ("retry-after", 1)):
            if re.fullmatch(r"[\d.]+", value := headers.get(name, "").strip()):
                return float(value) / unit
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None
