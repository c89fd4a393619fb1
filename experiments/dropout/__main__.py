"""Runs or resumes the dropout benchmark. docs/study.md has its design and its results.

python -m experiments.dropout FOLDER [--half=development] [--families=grid,auto] [--shard=0/2]

FOLDER holds the public tables, and mnist, fashion_mnist and cifar10 as .npz files or IDX folders.
Without the options, it ends by rewriting runs.csv and the figure, and prints the tables.
"""

import argparse
import logging
from pathlib import Path

import jax

from experiments.dropout.answers import print_answers
from experiments.dropout.arms import FAMILIES, train_family
from experiments.dropout.collect import RUNS, collect
from experiments.dropout.settings import HALVES, SETTINGS
from idsam.cli.allocator import keep_freed_memory
from idsam.cli.flags import list_of

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--workdir", type=Path, default=Path("runs/dropout"))
    parser.add_argument("--half", choices=HALVES)
    parser.add_argument("--families", type=list_of(str), default=FAMILIES)
    parser.add_argument("--shard", default="0/1", help="I/N takes every N-th setting")
    arguments = parser.parse_args()
    logging.getLogger("idsam").setLevel(logging.ERROR)
    keep_freed_memory()
    index, num_shards = map(int, arguments.shard.split("/"))
    chosen = [setting for setting in SETTINGS if arguments.half in (None, setting.half)]
    for setting in chosen[index::num_shards]:
        for family in arguments.families:
            print(setting.name, family, flush=True)
            train_family(setting, family, arguments.folder, arguments.workdir)
        jax.clear_caches()  # No two settings share a program, and hundreds would fill the memory.
    if len(chosen) == len(SETTINGS) and num_shards == 1 and arguments.families == FAMILIES:
        collect(arguments.workdir).to_csv(RUNS, index=False)
        print_answers()
