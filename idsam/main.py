"""`python -m idsam.main --config=configs/cifar10_wrn.py`: the same as `idsam train`."""

import sys

from idsam import cli

if __name__ == "__main__":
    sys.exit(cli.main(["train", *sys.argv[1:]]))
