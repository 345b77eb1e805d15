"""Small lists in the format of Retraction Watch."""

import csv

TITLE = "Honey bees follow the dances of their older sisters to food"


def make_row(
    title=TITLE,
    doi="10.1000/bees",
    pmid="123.0",
    nature="Retraction",
    date="7/12/2023 0:00",
    notice="10.1000/notice",
):
    return {
        "Title": title,
        "Author": "Ann Kim;Bo Li",
        "RetractionDate": date,
        "RetractionDOI": notice,
        "RetractionPubMedID": "0",
        "OriginalPaperDate": "8/18/2021 0:00",
        "OriginalPaperDOI": doi,
        "OriginalPaperPubMedID": pmid,
        "RetractionNature": nature,
    }


def write_list(path, *rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, make_row())
        writer.writeheader()
        writer.writerows(rows)
    return path
