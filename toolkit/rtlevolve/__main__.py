"""Lets `python -m rtlevolve` stand for the `rtlevolve` command."""

from rtlevolve.cli import main

if __name__ == "__main__":
    main(prog_name="rtlevolve")
