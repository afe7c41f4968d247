#!/usr/bin/env python3
"""Check folders of training pictures against docs/training-pictures.tsv, or write that manifest."""

import argparse
import csv
import hashlib
import sys
from pathlib import Path

from PIL import Image

MANIFEST = Path(__file__).resolve().parents[1] / "docs/training-pictures.tsv"
WALLPAPERS = "scripts/wallpapers.py"


def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def write(pictures: list[Path], sources: Path) -> None:
    """List each picture. One that `sources` does not name is a tile of the wallpapers."""
    origins = {Path(row["file"]).name: row for row in read_rows(sources)}
    with MANIFEST.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t", lineterminator="\n")
        writer.writerow(["name", "use", "size", "source", "sha256"])
        for path in pictures:
            row = origins.get(path.name)
            use = "validation" if row and row["file"].startswith("val/") else "training"
            source = f"github.com/{row['repository']}: {row['path']}" if row else WALLPAPERS
            with Image.open(path) as picture:
                writer.writerow([path.name, use, f"{picture.width}x{picture.height}", source, digest(path)])


def differences(pictures: list[Path]) -> list[str]:
    listed = {row["name"]: row["sha256"] for row in read_rows(MANIFEST)}
    found = {path.name: digest(path) for path in pictures}
    return [
        f"{name}: {'missing' if name not in found else 'changed' if name in listed else 'not listed'}"
        for name in sorted(listed.keys() | found.keys())
        if listed.get(name) != found.get(name)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--write", type=Path, metavar="SOURCES", help="a TSV of file, repository and path")
    options = parser.parse_args()
    pictures = [path for folder in options.folders for path in sorted(folder.rglob("*.*"))]
    if options.write:
        write(pictures, options.write)
    if problems := differences(pictures):
        sys.exit("\n".join(problems))
    print(f"all {len(pictures)} pictures are as listed")


if __name__ == "__main__":
    main()
