import json
import subprocess
import sys

from research_assistant.settings import Settings
from tests.chat_server import Failure, calls, prompt_of, says

MEAN = "SELECT round(avg(citations), 2) FROM papers WHERE year >= 2022"


def test_ask_shows_steps_beside_the_answer_and_no_terminal_codes(run, server, sample):
    server.script(calls("tools", "query_sqlite", sql_query=MEAN), says("[red]\x1b[2JDone."))
    result = run("ask", "Mean?", "--workspace", sample)

    assert (result.exit_code, result.stdout) == (0, "[red]\ufffd[2JDone.\n")
    assert MEAN in result.stderr and "5766.67" in result.stderr


def test_json_output_and_a_non_zero_exit_when_not_answered(run, server, sample):
    server.script(calls("tools", "query_sqlite", sql_query=MEAN))
    limits = ["--max-steps", 1, "--on-limit", "force"]
    result = run("ask", "Mean?", "--workspace", sample, "--json", *limits)

    answer = json.loads(result.stdout)
    assert (result.exit_code, answer["status"]) == (1, "step_limit")
    assert answer["steps"][0]["args"] == {"sql_query": MEAN}


def test_chat_remembers_until_reset(run, server):
    server.script(says("One."), says("Two."), says("Three."))
    result = run("chat", input="apples?\n\npears?\n/reset\nplums?\n/exit\nnever asked\n")

    assert result.stdout.split() == ["One.", "Two.", "Three."]
    assert ["apples?" in prompt_of(request) for request in server.requests] == [True, True, False]


def test_demo_brings_its_own_workspace(run, server):
    server.script(calls("tools", "query_sqlite", sql_query=MEAN), says("Done."))
    result = run("demo")
    assert result.exit_code == 0 and "5766.67" in result.stderr


def test_doctor_reports_each_part_and_the_fix(run, server, sample):
    server.script(says("OK"), Failure(401, "bad key"))
    healthy = json.loads(run("doctor", "--workspace", sample, "--json").stdout)
    sick = run("doctor", "--database", "missing.db", "--sandbox", "none")

    states = {finding["part"]: finding["state"] for finding in healthy}
    assert [states[part] for part in ("model", "database", "confinement", "search")] == ["ok"] * 4
    assert sick.exit_code == 1
    assert "OPENAI_API_KEY" in sick.stdout and "missing.db" in sick.stdout


def test_a_mistake_is_one_line_and_no_traceback():
    command = [sys.executable, "-m", "research_assistant", "ask", "Hi", "--workspace", "nowhere"]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert ran.returncode == 2
    assert ran.stderr.startswith("Error: The workspace") and ran.stderr.count("\n") == 1


def test_every_plain_setting_is_a_flag(run):
    shown = run("ask", "--help").output
    assert [n for n in Settings.model_fields if f"--{n.replace('_', '-')} " not in shown] == [
        "tools"
    ]
