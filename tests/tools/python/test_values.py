"""`assistant.get`: values leave the kernel whole, and never as a pickle."""

import datetime as dt
import json
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

from research_assistant import ResearchAssistantError
from research_assistant.tools.python.inside.values import decode, encode

DAYS = pd.date_range("2024-03-30", periods=3, tz="Europe/Oslo", name="day")
TABLE = pd.DataFrame(
    {
        "small": np.array([1, 2, 3], "int8"),
        "real": [0.1, np.nan, np.inf],
        "文字": ["a", None, "007"],
        "objects": pd.Series(["a", "b", "c"], dtype=object),
        "mixed": [[1], {"a": (2,)}, Decimal("1.10")],
        "nullable": pd.array([2**60 + 1, None, 3], "Int64"),
        "flag": pd.array([True, None, False]),
        "kind": pd.Categorical(["b", "a", None], ["b", "a", "z"], ordered=True),
        "bin": pd.cut([1, 5, 9], 2),
        "zoned": DAYS,
        "naive": pd.to_datetime(["2024-01-01 00:00:00.000000001", None, None]),
        "span": pd.to_timedelta([1, None, 3], "s"),
        "month": pd.period_range("2024-01", periods=3, freq="M"),
    }
)


def travel(value):
    return decode(json.loads(json.dumps(encode(value))))


@pytest.mark.parametrize(
    "frame",
    [
        TABLE,
        TABLE.iloc[:0],
        TABLE[[]],
        TABLE.set_axis(DAYS),
        TABLE.set_axis([5, 5, 1])[["real", "real"]],
        TABLE.set_index(["kind", "文字"]),
        TABLE.groupby("bin", observed=False)[["real"]].agg(["sum", "count"]),
    ],
)
def test_a_frame_keeps_its_types_and_index(frame):
    pd.testing.assert_frame_equal(travel(frame), frame, check_exact=True)
    for _, column in frame.items():
        pd.testing.assert_series_equal(travel(column), column, check_exact=True)


@pytest.mark.parametrize(
    "value",
    [
        *(None, True, 2**80, "é", b"\0", 1j, np.float32(0.1), np.float64(2), np.str_("a")),
        {(1, 2): [frozenset({3})], "list": ["dict"]},
        *(dt.date(2024, 1, 2), dt.time(3, 4), dt.timedelta(1, 2, 3), DAYS[1]),
        dt.datetime(2024, 1, 2, tzinfo=ZoneInfo("Asia/Tokyo")),
        *(np.arange(6, dtype="uint8").reshape(2, 3), np.array([[None, "a"]])),
    ],
)
def test_a_plain_value_is_the_same(value):
    assert repr(travel(value)) == repr(value) and type(travel(value)) is type(value)


def test_it_comes_from_the_kernel_and_runs_nothing_here(make, tmp_path):
    assistant = make()
    assistant.attach(df=TABLE)
    pd.testing.assert_frame_equal(assistant.get("df"), TABLE)
    assistant.tools["execute_python_code"].invoke(
        "import numpy as np\ndf = df.dropna(subset='real')\nbig = np.arange(2e6)\nexec = list = 0\n"
        f"class Trap:\n  def __reduce__(self): return open, ({str(tmp_path / 'ran')!r}, 'w')\n"
        "trap = np.array([Trap()])"
    )
    pd.testing.assert_frame_equal(assistant.get("df"), TABLE.dropna(subset="real"))
    assert assistant.get("big").sum() == np.arange(2e6).sum()
    for name, cause in {"trap": "a Trap is not", "nope": "no variable", "a.b": "name of"}.items():
        with pytest.raises(ResearchAssistantError, match=cause):
            assistant.get(name)
    assert not (tmp_path / "ran").exists()
    assistant.reset()
    with pytest.raises(ResearchAssistantError, match="no variable `big`"):
        assistant.get("big")
