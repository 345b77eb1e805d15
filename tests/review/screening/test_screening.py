import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from research_assistant import ResearchAssistantError, list_studies, load
from tests.chat_server import says

MARKER = """
import sys
from research_assistant import load
screening = load("wolves", sys.argv[1])
for id in sys.argv[2:]:
    screening.mark(id, False, "elsewhere")
    print(id, flush=True)
input()
"""


def list_decisions(screening, by="id"):
    frame = screening.to_frame().dropna(subset="decision")
    return dict(zip(frame[by], frame.decision, strict=True))


def test_the_likeliest_come_first_and_none_twice(screening):
    assert screening.next(5).title.str.contains("Wolves").all()
    seen = []
    while len(batch := screening.next(7)):
        for record in batch.itertuples():
            screening.mark(record.id, include="Wolves" in record.title)
            seen.append(record.id)
    assert len(seen) == len(set(seen)) == 40
    assert screening.finished
    assert screening.can_stop()
    assert repr(screening) == "<Screening 'wolves': 40 of 40 screened, 5 included>"


def test_ids_and_decisions_are_taken_as_pandas_gives_them(screening):
    screening.mark(np.int64(1), np.True_, np.nan)
    screening.mark(2.0, 0)
    screening.mark("3", "exclude", None)
    screening.mark(4, True)
    screening.mark(4, None)
    assert list_decisions(screening) == {"1": "include", "2": "exclude", "3": "exclude"}
    assert "4" in set(screening.next(40).id)


@pytest.mark.parametrize(
    "arguments", [(99, True), (True, True), (1, "maybe"), (1, np.nan), (1, pd.NA), (1, True, [])]
)
def test_a_mark_that_cannot_be_read_is_refused(screening, arguments):
    with pytest.raises(ResearchAssistantError):
        screening.mark(*arguments)
    assert list_decisions(screening) == {}


@pytest.mark.parametrize("include", [[], None, [""], [1], {"a": "b"}])
def test_criteria_must_be_texts(assistant, export, papers, include):
    with pytest.raises(ResearchAssistantError, match="criteri"):
        assistant.screen(export("a.csv", papers), include)


def test_it_opens_and_goes_on_without_its_exports(screening, assistant, home):
    screening.mark(1, True)
    Path("a.csv").unlink()
    loaded = load("wolves", home)
    loaded.mark(loaded.next().id[0], True)
    assert len(list_decisions(screening)) == 2
    for other in (assistant.resume("wolves"), pickle.loads(pickle.dumps(screening))):
        pd.testing.assert_frame_equal(other.to_frame(), screening.to_frame())
    (listed,) = list_studies(home)
    assert [listed[k] for k in ("kind", "done", "total", "finished")] == ["screen", 2, 40, False]
    with pytest.raises(ResearchAssistantError, match="resume"):
        loaded.suggest()


def test_another_kind_of_study_cannot_take_its_name(screening, make, server, home):
    server.otherwise = lambda request: says("Hello.")
    with pytest.raises(ResearchAssistantError, match="another `name`"):
        make(style="direct").batch(["Hello?"], name="wolves")
    assert len(load("wolves", home)) == 40
    make(style="direct").batch(["Hello?"], name="asked")
    with pytest.raises(ResearchAssistantError, match="another `name`"):
        make().screen("a.csv", ["Wolves"], name="asked")


def test_no_mark_is_lost_to_two_processes_or_a_kill(screening, home):
    def start(ids):
        command = [sys.executable, "-c", MARKER, str(home), *map(str, ids)]
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    with start(range(1, 16)) as one, start(range(16, 31)) as other:
        done = [one.stdout.readline().strip()]
        for id in range(31, 41):
            screening.mark(id, True)
        done += [one.stdout.readline().strip() for _ in range(14)]
        done += [other.stdout.readline().strip() for _ in range(5)]
        one.kill()
        other.kill()
        done += other.stdout.read().split()
    decisions = list_decisions(screening)
    assert decisions.keys() >= {*done, *map(str, range(31, 41))}
    assert decisions == list_decisions(load("wolves", home))
    assert not decisions.keys() & set(screening.next(40).id)


@pytest.mark.parametrize("name", ["a.csv", "again.csv"])
def test_marks_stay_when_a_file_has_a_new_order_and_new_ids(
    screening, screen, export, papers, name, notices
):
    screening.mark(4, True)
    screening.mark(5, False)
    before = screening.to_frame()
    export(name, [row | {"id": n} for n, row in enumerate(reversed(papers), 1)])
    again = screen(name)
    pd.testing.assert_frame_equal(again.to_frame(), before)
    assert again.prisma().identified == 40
    assert "never changes" in notices[-1]


def test_a_later_export_adds_only_what_is_new(screen, export, papers):
    export("a.csv", [row | {"abstract": ""} for row in papers[:10]])
    (first := screen()).mark(4, True, "fits")
    export("b.csv", [row | {"id": n} for n, row in enumerate(papers[3:20], 8)])
    counts = screen("b.csv").prisma()
    assert counts.identified_by_file == {"a.csv": 10, "b.csv": 17}
    assert (counts.duplicates, counts.screened, counts.not_screened) == (7, 1, 19)
    frame = first.to_frame().set_index("id")
    assert frame.index.is_unique
    assert list(frame.loc["4", ["abstract", "reason"]]) == [papers[3]["abstract"], "fits"]
    first.mark(frame.duplicates["4"], False)
    assert list_decisions(first) == {"4": "exclude"}
    assert screen(["a.csv", "b.csv"]).prisma().identified == 27


def test_marks_that_come_to_disagree_are_shown_until_settled(screening):
    screening.mark(1, True)
    screening.mark(2, False, "Too old")
    screening.mark_duplicate(2, 1)
    (row,) = screening.next().itertuples()
    assert (row.id, row.decision, row.duplicates) == ("1", "conflict", "2")
    assert "Too old" in row.conflict
    counts = screening.prisma()
    assert (counts.duplicates, counts.screened, counts.conflicts) == (1, 0, 1)
    screening.mark_duplicate(1, 2, None)
    assert list_decisions(screening) == {"1": "include", "2": "exclude"}
    screening.mark_duplicate(1, 2)
    screening.mark(2, True)
    assert list_decisions(screening) == {"1": "include"}


def test_a_person_settles_doubtful_pairs_and_parts_merged_ones(screen, export, papers):
    twin = papers[0] | {"id": 41, "doi": "10.5555/made-up.other"}
    export("a.csv", [*papers, twin, papers[1] | {"id": 42, "abstract": ""}])
    (pair,) = (screening := screen()).doubtful().itertuples()
    assert {pair.id_a, pair.id_b} == {"1", "41"}
    screening.mark_duplicate(pair.id_a, pair.id_b, same=False)
    assert screening.doubtful().empty
    assert len(screening) == 41
    screening.mark_duplicate(42, 2, same=False)
    assert len(screen()) == 42


def test_marks_under_earlier_criteria_are_kept_and_say_so(screening, screen):
    screening.mark(1, True)
    changed = screen(include=["Bears"])
    changed.mark(2, True)
    earlier = changed.to_frame().set_index("id").earlier_criteria.dropna()
    assert earlier.to_dict() == {"1": "Include: Wolves\nExclude: Protocol only"}
    assert (changed.prisma().included, changed.prisma().under_earlier_criteria) == (2, 1)
    assert "earlier criteria" in repr(changed.can_stop())


def test_stopping_rests_only_on_records_that_were_offered(screening, screen, export, papers):
    assert not screening.can_stop(0.5)
    for record in screening.next(5).itertuples():
        screening.mark(record.id, True)
    picked = screening.to_frame().query("decision.isna()").id[:25]
    for id in picked:
        screening.mark(id, False)
    assert not screening.can_stop(0.5)
    assert "did not offer them: 25" in repr(screening.can_stop(0.5))
    for id in picked:
        screening.mark(id, None)
    for id in screening.next(25).id:
        screening.mark(id, False)
    stop = screening.can_stop(0.5)
    assert stop
    assert (stop.screened, stop.included, stop.not_screened) == (30, 5, 10)


def test_stopping_waits_for_a_later_export_to_be_read(screen, export, papers):
    export("a.csv", papers[:34])
    screening = screen()
    for record in screening.next(30).itertuples():
        screening.mark(record.id, "Wolves" in record.title)
    assert screening.can_stop(0.5)
    export("b.csv", papers[34:])
    screen("b.csv")
    assert not screening.can_stop(0.5)
    for row in papers[34:]:
        screening.mark(row["id"], "Wolves" in row["title"])
    assert screening.can_stop(0.5)


def test_a_suggestion_is_never_a_decision(screening, make, server, home):
    server.otherwise = lambda request: says("yes 1")
    order = list(screening.next(40).id)
    suggested = make().resume("wolves").suggest(2)
    assert list(suggested.id) == order[:2]
    assert suggested.suggestion.notna().all()
    assert load("wolves", home).to_frame().suggestion.count() == 2
    assert list(screening.next(40).id) == order
    assert list_decisions(screening) == {}
    assert screening.prisma().screened == screening.can_stop().screened == 0
    assert "clude" not in screening.save("out.ris").read_text()
    assert screening.apply_edits(screening.save("out.xlsx")).empty
    assert [study["name"] for study in list_studies(home)] == ["wolves"]


def test_retractions_are_kept_and_the_unchecked_do_not_look_clean(screening, make, home, export):
    assert screening.to_frame().retracted.isna().all()
    row = {"RetractionNature": "Retraction", "OriginalPaperDOI": "10.5555/made-up.3"}
    make(retractions=export("list.csv", [row])).resume("wolves")
    frame = load("wolves", home).to_frame()
    assert list(frame.id[frame.retracted]) == ["4"]
    assert frame.retracted.notna().all()
    screening.mark(4, True)
    assert screening.prisma().retracted == 1
    assert "RETRACTED" in screening.save("out.ris").read_text()


def test_a_notebook_shows_records_as_text(screen, export, papers):
    export("a.csv", [papers[3] | {"id": "<script>x</script>"}])
    html = screen(include=["<img src=x>"])._repr_html_()
    assert papers[3]["title"] in html
    assert "<script" not in html
    assert "<img" not in html


def test_the_list_of_studies_counts_as_prisma_does(screening, home):
    for id, include in {1: True, 2: False, 3: False, 4: False, 5: True}.items():
        screening.mark(id, include)
    screening.mark_duplicate(1, 2)
    screening.mark_duplicate(3, 4)
    (listed,), counts = list_studies(home), screening.prisma()
    assert (listed["done"], listed["total"]) == (counts.screened, len(screening)) == (2, 38)


def test_a_dict_names_the_exports(screen, export, papers):
    files = {"Scopus": export("a.csv", papers[:9]), "PubMed": export("b.csv", papers[5:])}
    assert screen(files).prisma().identified_by_file == {"Scopus": 9, "PubMed": 35}
    with pytest.raises(ResearchAssistantError, match="several files"):
        screen({"All": "*.csv"})
