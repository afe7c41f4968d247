#!/usr/bin/env python3
"""Check folders of training pictures against those digests that docs/training-pictures.tsv has."""

import argparse
import csv
import hashlib
import sys
from pathlib import Path

MANIFEST = Path(__file__).resolve().parents[1] / "docs/training-pictures.tsv"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    pictures = [path for folder in parser.parse_args().folders for path in folder.rglob("*.*")]
    found = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in pictures}
    with MANIFEST.open(encoding="utf-8", newline="") as file:
        listed = {row["name"]: row["sha256"] for row in csv.DictReader(file, delimiter="\t") if row["sha256"]}
    if problems := [
        f"{name}: {'missing' if name not in found else 'changed' if name in listed else 'not listed'}"
        for name in sorted(listed.keys() | found.keys())
        if listed.get(name) != found.get(name)
    ]:
        sys.exit("\n".join(problems))
    print(f"all {len(pictures)} pictures are as listed")


if __name__ == "__main__":
    main()
