"""The one table of a person's marks."""

from research_assistant.store.marks import Mark, Marks


def test_the_latest_mark_of_each_item_holds_until_it_is_taken_back(tmp_path):
    marks = Marks(tmp_path, "trials")
    marks.add(Mark(item=("a.pdf", 0), value=4), Mark(item=("b.pdf", 0), value=None, note="表 2"))
    marks.add(Mark(item=("a.pdf", 0), value=5, judged="4"), Mark(item=("c.pdf", 0), value=True))
    marks.remove(("c.pdf", 0))

    loaded = Marks(tmp_path, "trials").load()
    assert [(m.item, m.value, m.judged, m.note) for m in loaded.values()] == [
        (("b.pdf", 0), None, "", "表 2"),
        (("a.pdf", 0), 5, "4", ""),
    ]
    assert all(mark.made_at for mark in loaded.values()) and not Marks(tmp_path, "other").load()
