import numpy as np
import pandas as pd
import pytest

from research_assistant import ResearchAssistantError
from tests.chat_server import prompt_of
from tests.studies.scripts import running_the_question


def test_a_copy_arrives_whole_and_outlives_a_restart(make):
    frame = pd.DataFrame({"日期": pd.date_range("2024-01-01", periods=100_000, freq="min")})
    frame["kind"] = pd.Categorical(np.where(frame.index % 2, "odd", "even"))
    assistant = make()
    run = assistant.tools["execute_python_code"].invoke
    assistant.attach(data=frame)
    assert (
        run("print(len(data), data['日期'].dt.year[0], data.kind.dtype)") == "100000 2024 category"
    )
    assert run("data.drop(columns='kind', inplace=True); data.shape[1]") == "1"
    assert run("data.shape[1]") == "1" and frame.shape[1] == 2
    assistant.reset()
    assert run("data.shape[1]") == "2"
    assistant.attach(data=frame.head(3))
    assert run("len(data)") == "3"


def test_the_model_is_told_and_a_batch_has_it_too(make, server):
    server.otherwise = running_the_question
    assistant = make()
    assistant.attach(scores=pd.DataFrame({"points": [20, 22]}))
    (answer,) = assistant.batch(["print(scores.points.sum())"])
    assert answer.sources[0].text == "42"
    assert "scores: a DataFrame of 2 rows, with 'points' int64" in prompt_of(server.requests[0])


@pytest.mark.parametrize(
    ("frames", "message"),
    [({"rows": [1, 2]}, "`rows` is a list"), ({"class": pd.Series([1])}, "cannot name")],
)
def test_what_cannot_be_attached_is_refused(make, frames, message):
    with pytest.raises(ResearchAssistantError, match=message):
        make().attach(**frames)


def test_code_that_looks_for_a_file_is_told_of_the_variable(make):
    assistant = make()
    run = assistant.tools["execute_python_code"].invoke
    assert "variables already" not in run("open('scores.csv')")
    assistant.attach(scores=pd.DataFrame({"points": [20, 22]}))
    assert "variables already, with no file to read: `scores`" in run("open('scores.csv')")
