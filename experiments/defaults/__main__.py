"""Runs or resumes the benchmark of the defaults. docs/study.md has its design and its results.

python -m experiments.defaults FOLDER [--half=confirmation] [--families=rho,asam] [--shard=0/2]

FOLDER holds the public tables, and mnist, fashion_mnist and cifar10 as .npz files or IDX folders.
"""

import argparse
import logging
from pathlib import Path

import jax

from experiments.defaults.arms import FAMILIES, train_family
from experiments.defaults.settings import PICTURES, TABLES
from experiments.dropout.settings import HALVES
from idsam.cli.allocator import keep_freed_memory
from idsam.cli.flags import list_of
