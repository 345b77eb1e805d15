"""Search by meaning, with a scripted embedding model."""

import json
import sys

import numpy as np
import pytest
import tokenizers
from langchain_core.embeddings import Embeddings

from research_assistant import ResearchAssistantError
from research_assistant.events import Notice
from research_assistant.models.embeddings import LocalEmbeddings
from tests.chat_server import Raw

FILES = {"a.txt": "A physician came.", "b.txt": "An automobile came.", "c.txt": "Code X17 came."}


class Topics(Embeddings):
    """Gives a text a dimension for each topic whose words it has."""

    def __init__(self, topics=("doctor physician", "car automobile", "sentence")):
        self.topics, self.embedded, self.broken = topics, [], False

    def embed_documents(self, texts):
        self.embedded += texts
        return [self.embed_query(text) for text in texts]

    def embed_query(self, text):
        if self.broken:
            raise ConnectionError("no route")
        return [float(any(word in text for word in topic.split())) for topic in self.topics]


def first(assistant, query, **options):
    return assistant.search(query, **options)[0].locator


def test_meaning_and_words_both_count(open_library):
    assistant = open_library(FILES, embeddings=Topics())

    assert [first(assistant, query) for query in ("doctor", "car")] == ["a.txt", "b.txt"]
    assert first(assistant, "X17") == "c.txt"
    assert first(assistant, "doctor", files="b.txt") == "b.txt"
    assert open_library().search("doctor") == []


def test_only_changed_text_is_embedded_again(open_library, folder):
    open_library(FILES, embeddings=Topics()).index()
    (folder / "a.txt").rename(folder / "moved.txt")
    model = Topics()
    assistant = open_library({"b.txt": "A doctor left.", "c.txt": FILES["c.txt"]}, embeddings=model)

    assert {source.locator for source in assistant.search("physician", 2)} == {"b.txt", "moved.txt"}
    assert model.embedded == ["A doctor left."]
    (folder / "b.txt").unlink()
    assert first(assistant, "doctor") == "moved.txt"


def test_two_models_of_one_name_do_not_share_vectors(open_library):
    open_library(FILES, embeddings=Topics()).index()
    other = Topics(("sentence", "car automobile", "doctor physician"))
    assert first(open_library(embeddings=other), "doctor") == "a.txt"


def test_a_failing_model_leaves_the_words_and_says_so(open_library, reports):
    model = Topics()
    model.broken = True
    assistant = open_library(FILES, embeddings=model)

    assert first(assistant, "physician") == "a.txt"
    assert "words alone" in next(each.text for each in reports if isinstance(each, Notice))
    with pytest.raises(ResearchAssistantError, match="no route"):
        assistant.index()
    model.broken = False
    assert first(assistant, "doctor") == "a.txt"


def test_a_provider_is_reached_with_its_own_client(open_library, server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    server.otherwise = Raw(json.dumps({"data": [{"index": 0, "embedding": [1.0, 0.5]}]}))

    assert first(open_library({"a.txt": "Hello."}, embeddings="openai:tiny"), "Hi") == "a.txt"
    assert (server.requests[1]["model"], server.requests[1]["input"]) == ("tiny", ["Hello."])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"embeddings": "minilm"}, "provider:name"),
        ({"embeddings": "nobody:x"}, "nobody"),
        ({"embeddings": "local"}, r"\.\[semantic\]"),
        ({"embeddings": Topics(), "workspace": None}, "workspace="),
    ],
)
def test_an_unusable_setting_names_its_fix(open_library, monkeypatch, settings, message):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(ResearchAssistantError, match=message):
        open_library(**settings)


def test_a_batch_keeps_the_embeddings_that_it_began_with(open_library):
    open_library(FILES, ["Hi."]).batch(["Hello?"], name="b")
    with pytest.raises(ResearchAssistantError, match="`embeddings` was None"):
        open_library(embeddings=Topics()).batch(["Hello?"], name="b")


def test_the_local_model_gets_real_tokens_cut_to_its_length(tmp_path, monkeypatch):
    class Session:
        def __init__(self, *args, **options):
            pass

        def run(self, _, inputs):
            ids = inputs["input_ids"]
            return [np.stack([ids, ids * 0 + ids.size], axis=-1)]

    vocabulary = tokenizers.Tokenizer(tokenizers.models.WordPiece({"[UNK]": 0, "a": 1, "b": 2}))
    vocabulary.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    vocabulary.save(str(tmp_path / "tokenizer.json"))
    monkeypatch.setattr("onnxruntime.InferenceSession", Session)
    files = ["", tmp_path / "tokenizer.json"]
    monkeypatch.setattr(
        "research_assistant.models.embedded.downloads.fetch_files", lambda *_: files
    )

    short, long = LocalEmbeddings(print).embed_documents(["a b", "b " * 5000])
    assert short == [1.5, 2] and long[0] == 2 and long[1] <= 512
