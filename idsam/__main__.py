"""`python -m idsam`: the same as the `idsam` command."""

import sys

from idsam import cli

if __name__ == "__main__":
    sys.exit(cli.main())
