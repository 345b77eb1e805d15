"""Strings, cross-references, name parts and markup in .bib and .ris files."""

import pytest


@pytest.fixture
def read_row(open_library):
    def read(text, name="refs.bib", file="a.txt"):
        return open_library({"a.txt": "Text.", name: text}).library().set_index("file").loc[file]

    return read


@pytest.mark.parametrize(
    ("value", "venue"),
    [
        ('pl # " B"', "Pond Letters B"),
        ('"The " # PL # { B}', "The Pond Letters B"),
        ("long", "Pond Letters, Series 2"),
        ('"C# and {"}F#{"}"', 'C# and "F#"'),
        ("{pl}", "pl"),
    ],
)
def test_strings_are_joined(read_row, value, venue):
    strings = '@string{pl = "Pond Letters"}\n@STRING{long = pl # ", Series " # 2}\n'
    entries = f"@misc{{a, year = 1999}}\n@article{{a, journal = {value}, file = {{a.txt}}}}"
    assert read_row(strings + entries).venue == venue


@pytest.mark.parametrize(
    ("written", "name"),
    [
        ("family=Berg, given=Joris, prefix=van den, useprefix=true", "Joris van den Berg"),
        (r"given={J\"{o}rg}, given-i=J, family=M\"uller", "Jörg Müller"),
        ("family=King, given=Martin, suffix=Jr.", "King, Jr., Martin"),
        ('"family={Reed and Sons, Inc.}"', "Reed and Sons, Inc."),
    ],
)
def test_a_name_may_be_given_in_parts(read_row, written, name):
    bib = f"@book{{a, author = {{Okoro, Ada and {written}}}, file = {{a.txt}}}}"
    assert read_row(bib).authors == f"Ada Okoro; {name}"


@pytest.mark.parametrize(
    "parents",
    [
        "@proceedings{conf, title = {Wet}, booktitle = {Proc. Wetlands}, year = 2021}",
        "@proceedings{CONF, title = {Proc. Wetlands}, date = {2021-03}, doi = {10.1000/all}}",
        "@proceedings{conf, title = {Proc. Wetlands}, xdata = {x}}\n"
        "@xdata{x, year = 2021, crossref = {conf}}",
    ],
)
def test_an_entry_takes_its_gaps_from_its_cross_reference(read_row, parents):
    bib = (
        f"@inproceedings{{b, title = {{Reeds}}, crossref = {{conf}}, file = {{a.txt}}}}\n{parents}"
    )
    row = read_row(bib)
    assert [row.title, row.year, row.venue, row.doi] == ["Reeds", 2021, "Proc. Wetlands", ""]


def test_what_is_not_defined_is_named(read_row):
    bib = "@article{a, journal = jacs, month = jan, crossref = {conf}}"
    assert read_row(bib, file="refs.bib").problem.endswith("does not define: jacs, conf.")


@pytest.mark.parametrize(
    ("written", "title"),
    [
        ("Effect of <i>E. coli</i> on CO<sub>2</sub> &amp; pH", "Effect of E. coli on CO2 & pH"),
        ("10<sup>3</sup> &lt;i&gt;Daphnia&lt;/i&gt; at 5&#176;", "10^3 Daphnia at 5°"),
        ("When a<b and p > 0.05 in R&D", "When a<b and p > 0.05 in R&D"),
    ],
)
def test_markup_is_no_part_of_a_title(read_row, written, title):
    assert read_row(f"TY  - JOUR\nTI  - {written}\nL1  - a.txt\nER  - \n", "a.ris").title == title
    assert read_row(f"@misc{{a, title = {{{written}}}, file = {{a.txt}}}}", "a.bib").title == title
