"""A guided model's search is followed by a second, for the names that the first one found."""


def test_it_finds_a_document_that_shares_no_word_with_the_query(make, tmp_path):
    (root := tmp_path / "notes").mkdir()
    (root / "1.md").write_text("# Skarv\n\nThe lighthouse was the work of Ola Berg.")
    (root / "2.md").write_text("# Ola Berg\n\nAn engineer from Larvik.")

    def found(guidance):
        tool = make(workspace=root, guidance=guidance).tools["search_academic"]
        return tool.invoke("Home town of the Skarv lighthouse builder")

    assert "Larvik" in found("on") and "Larvik" not in found("off")
