"""`python -m ssrt`."""

from ssrt.cli import main

if __name__ == "__main__":
    main()
