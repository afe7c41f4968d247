"""Pack the app for this system, from a Python that has `ssrt[app]`, PyTorch's CPU build and PyInstaller."""

import argparse
import platform
import shutil
import subprocess
import sys
from importlib.metadata import distributions, version
from pathlib import Path

HERE = Path(__file__).resolve().parent


def licences() -> str:
    """Gather the licence texts of every package here, since the archive passes those packages on."""
    texts = [
        f"==== {package.name} {package.version}: {file.name}\n\n{file.read_binary().decode(errors='replace')}"
        for package in sorted(distributions(), key=lambda each: each.name.lower())
        for file in package.files or ()
        if ".dist-info" in file.parts[0] and file.name.upper().startswith(("LICEN", "COPYING", "NOTICE"))
    ]
    return "\n\n".join([(HERE / "NOTICE.txt").read_text("utf-8"), *texts])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to build, and to leave the archive")
    folder = parser.parse_args().folder.absolute()
    places = [f"--distpath={folder}", f"--workpath={folder / 'work'}"]
    subprocess.run(
        [sys.executable, "-m", "PyInstaller", "--noconfirm", "--log-level=WARN", *places, HERE / "ssrt.spec"],
        check=True,
    )
    system = {"darwin": "macos", "win32": "windows"}.get(sys.platform, sys.platform)
    name = folder / f"ssrt-{version('ssrt')}-{system}-{platform.machine().lower()}"
    if system == "macos":  # Only ditto keeps a bundle's links and its signature.
        (staged := folder / "macos").mkdir()
        (folder / "ssrt.app").rename(staged / "ssrt.app")
        (staged / "LICENCES.txt").write_text(licences(), "utf-8")
        subprocess.run(["ditto", "-c", "-k", staged, archive := f"{name}.zip"], check=True)
    else:
        (folder / "ssrt/LICENCES.txt").write_text(licences(), "utf-8")
        archive = shutil.make_archive(str(name), "zip" if system == "windows" else "gztar", folder, "ssrt")
    print(f"{archive}: {Path(archive).stat().st_size / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
