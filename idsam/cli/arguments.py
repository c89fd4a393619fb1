"""Every command's flags. Nothing heavy is imported here."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from idsam.common.version import VERSION

_SOURCE_HELP = "an .npz, .npy or IDX file, a folder of pictures, a TFDS name, or mnist5k"


def parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="idsam",
        description="Measure intrinsic dimension, derive a dropout probability, train with SAM.",
        epilog="Start with: idsam train --config=quickstart",
    )
    parser.add_argument("--version", action="version", version=VERSION)
    commands = parser.add_subparsers(dest="command", required=True)
    for declare in (_estimate, _train, _predict, _sweep, _report, _complexity):
        declare(commands)
    arguments, rest = parser.parse_known_args(argv)
    arguments.overrides = []
    while rest and "config" in arguments and rest[0].startswith("--config."):
        flag = rest.pop(0)
        has_value_after = "=" not in flag and rest and not rest[0].startswith("--")
        arguments.overrides.append(f"{flag}={rest.pop(0)}" if has_value_after else flag)
    if rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    return arguments


def _command(commands: Any, name: str, summary: str, example: str) -> Callable[..., Any]:
    parser = commands.add_parser(
        name,
        help=summary,
        description=f"{summary[0].upper()}{summary[1:]}.",
        epilog=f"example:\n  idsam {name} {example}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    return parser.add_argument


def _list_of(kind: Callable[[str], Any]) -> Callable[[str], list[Any]]:
    def comma_separated_list(text: str) -> list[Any]:
        return [kind(item.strip()) for item in text.split(",")]

    return comma_separated_list


def _config_flag(add: Callable[..., Any], required: bool = True) -> None:
    add(
        "--config",
        required=required,
        help="a shipped config's name, or a file; change any field with --config.FIELD=VALUE",
    )


def _reading_flags(add: Callable[..., Any]) -> None:
    add("--key", help="the array of an .npz file that holds the examples")
    add("--layout", help="channels_last, channels_first, grey or features, if the shape is unclear")
    add("--data-dir", help="TFDS's folder")


def _estimate(commands: Any) -> None:
    summary = "measure a data set's intrinsic dimension and p'"
    add = _command(commands, "estimate", summary, "mnist5k --k=5,20 --plot=dimension.png")
    add("source", help=_SOURCE_HELP)
    add("--k", type=_list_of(int), help="numbers of neighbours (default: 3,5,10,20)")
    add("--json", action="store_true", help="print one JSON object")
    add("--plot", type=Path, metavar="FILE", help="draw the estimate to a .png, .pdf or .svg file")
    add("--per-class", action="store_true", help="also measure each class alone")
    add("--local", type=Path, metavar="FILE", help="write each point's local dimension as CSV")
    add("--anchors", type=int, help="ask about this many random rows, against all rows")
    add("--max-samples", type=int, help="use a random sample of at most this many rows")
    add("--repeats", type=int, default=1, help="average over this many samples")
    add("--seed", type=int, default=0, help="picks the anchors and the samples")
    add("--memory-budget", metavar="SIZE", help="such as 2GB (default: a quarter of the RAM)")
    add("--no-cache", action="store_true", help="neither use nor store a cached search")
    add("--image-size", type=int, help="resize and crop the images to this side")
    add("--labels", help="the labels' array or file, for --per-class")
    _reading_flags(add)


def _train(commands: Any) -> None:
    summary = "train with SAM and the keep probability from the data's dimension"
    add = _command(commands, "train", summary, "--config=quickstart --config.sam.rho=0.1")
    _config_flag(add)
    add("--workdir", type=Path, help="default: under runs/, named after the config and overrides")
    add("--distributed", action="store_true", help="join the hosts of a TPU pod or a Slurm job")
    add("--coordinator", metavar="HOST:PORT", help="join other hosts through process 0's address")
    add("--num-processes", type=int, help="with --coordinator: how many processes take part")
    add("--process-id", type=int, help="with --coordinator: this one's number, from 0")


def _predict(commands: Any) -> None:
    summary = "write a trained model's classes and probabilities as CSV"
    add = _command(commands, "predict", summary, "runs/quickstart mnist5k > predictions.csv")
    add("workdir", type=Path, help="the run's work directory")
    add("source", help=f"a picture, {_SOURCE_HELP}")
    add("--samples", type=int, default=0, help="add uncertainty from this many dropout masks")
    add("--seed", type=int, default=0, help="picks those masks")
    add("--split", choices=("train", "test"), help="default: test, if the source has one")
    _reading_flags(add)


def _sweep(commands: Any) -> None:
    def shard(text: str) -> tuple[int, int]:
        index, count = text.split("/")
        return int(index), int(count)

    summary = "train at the baseline rate, at each p' and with no dropout, over paired seeds"
    add = _command(commands, "sweep", summary, "--config=quickstart --workdir=runs/sweep --seeds=3")
    _config_flag(add)
    add("--workdir", type=Path, required=True, help="use it again to resume, or to add runs")
    add("--seeds", type=int, default=5, help="how many paired seeds (default: 5)")
    add("--scenarios", type=_list_of(str), default=(), help="full, tenth or full,tenth")
    add("--keep-probs", type=_list_of(float), default=(), help="more arms, such as 0.1,0.3,0.9")
    add("--p-prime-as-drop", action="store_true", help="add arms that read p' as a drop rate")
    add("--baseline-as-keep", action="store_true", help="add the baseline as a keep probability")
    add("--shard", type=shard, default=(0, 1), metavar="I/N", help="take every N-th run")
    add("--plan-only", action="store_true", help="show the plan and each run's command, and stop")


def _report(commands: Any) -> None:
    summary = "write a sweep's or a run's verdict, page and CSV"
    add = _command(commands, "report", summary, "runs/sweep")
    add("workdir", type=Path, help="the sweep's or the run's directory")


def _complexity(commands: Any) -> None:
    summary = "study when dropout helps or, without --config, measure a trained run"
    add = _command(commands, "complexity", summary, "--config=gaussian_mlp --workdir=runs/study")
    _config_flag(add, required=False)
    add("--workdir", type=Path, required=True, help="the study's directory, or the run's")
    add("--examples", type=int, default=256, help="for a run: how many examples to measure on")
    add("--source", help="for a run: where its data is now, if that has moved")
