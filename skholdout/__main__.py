"""Run the command as ``python -m skholdout``."""

from skholdout._cli import main

if __name__ == "__main__":
    raise SystemExit(main())
