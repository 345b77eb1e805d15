"""Ranking when a name has several spellings."""

import pytest

FILLER = "The work went on for a further week in the same way. " * 20


@pytest.mark.parametrize("others", [0, 14])
def test_a_rare_spelling_counts_no_more_than_the_usual_one(open_library, others):
    files = {
        "trial.md": "# Docetaxel and S-1 in gastric cancer\n\n" + f"{FILLER}\n\n" * 12,
        "frogs.md": "# Fanged frogs\n\n" + f"{FILLER}\n\n" * 4 + "See S1 Movie and S1 Table.",
        **{f"{n}.txt": FILLER for n in range(others)},
    }
    found = [source.locator for source in open_library(files).search("docetaxel S-1")]
    assert found[0] == "trial.md" and "frogs.md" in found
