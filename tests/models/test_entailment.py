"""NumPy's DeBERTa gives what the `transformers` package gave for the same weights."""

import pytest
import tokenizers

from research_assistant.errors import ModelError
from research_assistant.models.entailment import FILES, load_entailment
from tests.models.tiny_deberta import write_model


@pytest.fixture
def folder(tmp_path, monkeypatch):
    write_model(tmp_path)
    words = {word: n for n, word in enumerate(["[UNK]", "CLS", "SEP", "a", "b", "c"])}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordPiece(words))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    files = [tmp_path / name for name in FILES]
    monkeypatch.setattr("research_assistant.models.entailment.fetch_files", lambda *_: files)
    return tmp_path


@pytest.mark.parametrize(
    ("premise", "sentence", "expected"),
    [("a b", "c", [0.1040, 0.2170, 0.6789]), ("a b c c " * 6, "b a", [0.0837, 0.2878, 0.6285])],
)
def test_the_probabilities_are_those_of_the_reference(folder, premise, sentence, expected):
    scores = load_entailment(print).classify(f"CLS {premise} SEP", f"CLS {sentence} SEP")
    assert list(scores) == ["entailment", "neutral", "contradiction"]
    assert list(scores.values()) == pytest.approx(expected, abs=5e-4)


def test_a_text_that_is_too_long_is_not_cut(folder):
    assert load_entailment(print).classify("a " * 40, "b") == {}


def test_damaged_weights_name_their_folder(folder):
    (folder / "model.safetensors").write_bytes(b"broken")
    with pytest.raises(ModelError, match=folder.name):
        load_entailment(print)
