"""bib-dedupe's groups of duplicates in a CSV file, as JSON. It runs in the peers' environment."""

import json
import sys
from pathlib import Path

import pandas as pd
from bib_dedupe.bib_dedupe import block, cluster, match, prep

if __name__ == "__main__":
    quiet = {"verbosity_level": 0, "cpu": 1}
    matched = match(block(prep(pd.read_csv(sys.argv[1]), **quiet), **quiet), **quiet)
    Path(sys.argv[2]).write_text(json.dumps(cluster(matched, verbosity_level=0)))
