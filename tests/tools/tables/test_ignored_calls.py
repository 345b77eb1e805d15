"""Code that reads a table in its own way, and not with the call that it was handed."""


def test_a_plain_read_that_would_be_wrong_gets_the_right_call(make, sample):
    (sample / "codes.csv").write_text("zip,country\n01234,NA\n00501,ZA\n")
    reports = []
    run = make(listener=reports.append).tools["execute_python_code"].invoke
    assert run("import pandas as pd\nlen(pd.read_csv('latency.csv')) > 0") == "True"

    told = run("from pandas import read_csv\nread_csv('cod' + 'es.csv').zip[0]")
    assert told.startswith("1234\n") and "'NA' is read as a text" in told
    assert any("'NA' is read as a text" in getattr(each, "text", "") for each in reports)
    call = told.partition("Read it with ")[2].partition("\n")[0]
    assert run(f"{call}.zip[0]") == "'01234'"


def test_so_does_a_plain_read_of_a_saved_result(make):
    tools = make().tools
    tools["query_sqlite"].invoke("SELECT '007' AS agent FROM papers, papers AS b, papers AS c")
    told = tools["execute_python_code"].invoke("import pandas as pd\npd.read_csv('query_1.csv');")
    assert "Read it with pd.read_csv('query_1.csv', dtype={'agent': str})" in told
