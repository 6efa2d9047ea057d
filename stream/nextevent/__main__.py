"""`python -m nextevent`: the same as the `nextevent` command."""

from nextevent.cli import main

if __name__ == "__main__":
    main()
