from contextlib import closing

import pytest

from research_assistant.events import ignore
from research_assistant.runtime.arm import Arm, ArmSettings
from research_assistant.runtime.resources import Resources
from research_assistant.runtime.workers import Job, Plan, Workers
from research_assistant.settings import Settings
from tests.chat_server import prompt_of, says


@pytest.fixture
def arm(server, sample, home):
    base = {"model": "m", "base_url": server.url, "workspace": sample, "home": home}
    return lambda name, **more: ArmSettings(name, Settings.load(offline=True, **base | more))


def test_arms_share_what_their_settings_have_in_common(arm, tmp_path):
    (tmp_path / "other").mkdir()
    with closing(Resources(ignore)) as resources:
        plain = Arm(arm("plain"), resources)
        terse = Arm(arm("terse", instructions="Be brief.", guidance="on"), resources)
        apart = Arm(arm("apart", workspace=tmp_path / "other", model="n"), resources)

    assert terse.database is plain.database is not None and apart.database is None
    assert terse.searcher is plain.searcher is not apart.searcher
    assert terse.model.chat is plain.model.chat is not apart.model.chat
    assert terse.model.guided and not plain.model.guided


def test_a_job_is_answered_with_its_arms_settings(arm, server, home):
    server.otherwise = says("Done.")
    arms = arm("plain"), arm("terse", instructions="Be very brief.", style="direct")
    plan = Plan(kind="compare", name="c", arms=arms, environment={}, frames={})
    with closing(Workers(plan, ignore)) as workers:
        jobs = [Job(arm=each.name, question="Go.", repeat=0, occurrence=0) for each in arms]
        styles = [workers.answer(job, home / "outputs" / job.arm).style for job in jobs]

    assert styles == ["tools", "direct"]
    assert ["Be very brief." in prompt_of(each) for each in server.requests] == [False, True]
