import pytest

from research_assistant.stamps import hash_content, read_stamp


@pytest.mark.parametrize("ending", ["-wal", ".wal"])
def test_a_databases_log_counts_once_it_holds_something(tmp_path, ending):
    path, log = tmp_path / "a.db", tmp_path / f"a.db{ending}"
    assert read_stamp(path).text == "missing"
    path.write_bytes(b"pages")
    before = read_stamp(path)
    log.touch()
    assert read_stamp(path) == before
    log.write_bytes(b"a change")
    assert read_stamp(path).text != before.text
    assert read_stamp(path, logs=False) == before


def test_the_hash_is_the_one_that_stores_hold(tmp_path):
    (path := tmp_path / "a.txt").write_bytes(b"abc")
    assert hash_content(path) == "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
