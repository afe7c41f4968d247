"""The app's program: a double click opens the page, and arguments make it the `ssrt` command."""

import multiprocessing
import os
import sys

from ssrt.cli import main

if __name__ == "__main__":
    multiprocessing.freeze_support()
    if sys.platform == "linux":  # The browser must not load the app's own libraries.
        os.environ["LD_LIBRARY_PATH"] = os.environ.get("LD_LIBRARY_PATH_ORIG", "")
    sys.argv[1:] = sys.argv[1:] or ["ui", "--as-app"]
    main()
