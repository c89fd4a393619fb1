"""What `idsam estimate` says to a person."""

import textwrap
from typing import Any

from idsam.cli.estimate_source import preparation_text
from idsam.common.tables import print_table
from idsam.rules.thesis import LOW_KEEP_PROB, RULE_K

_FEW_SAMPLES = 1000


def print_findings(source: str, findings: dict[str, Any]) -> None:
    estimates, count = findings["estimates"], findings["num_samples"]
    widest = estimates[-1]
    shape = " x ".join(map(str, findings["shape"]))
    print(f"{source}: {count:,} examples of {shape}, {findings['num_duplicates']:,} exact copies")
    if findings["num_queries"] < count - findings["num_duplicates"]:
        print(f"{findings['num_queries']:,} of them were asked about, against all.")
    if "scale" in findings:
        _say(preparation_text(findings))
    print(f"\nIntrinsic dimension: {_with_interval(widest)}, by mle at k={widest['k']}")
    _say(
        f"Near any one example, the data varies in about that many independent ways, out of "
        f"{findings['num_features']:,} values. The 95% interval covers sampling noise, not bias: "
        "high dimensions come out too low."
        + (
            f" With only {count} examples, take it as a rough floor."
            if count < _FEW_SAMPLES
            else ""
        )
    )
    print_table(
        ["k", "mle (95% interval)", "pope", "levina_bickel", "gride", "p'"],
        (
            [
                str(row["k"]),
                _with_interval(row),
                *(_number(row[name]) for name in ("pope", "levina_bickel", "gride")),
                _p_prime(row),
            ]
            for row in estimates
        ),
    )
    print(f"k is the number of neighbours. TwoNN, from the nearest two: {findings['twonn']:.2f}")
    if len(widest["samples"]) > 1:
        print(f"\nThese are means over {len(widest['samples'])} samples:")
        print_table(
            ["sample", "k", "mle", "pope"],
            (
                [str(number), str(row["k"]), _number(sample["mle"]), _number(sample["pope"])]
                for row in estimates
                for number, sample in enumerate(row["samples"], 1)
            ),
        )
    if findings.get("classes"):
        print(f"\nEach class alone, at k={widest['k']}:")
        print_table(
            ["class", "examples", "mle (95% interval)"],
            ([r["class"], f"{r['num_samples']:,}", _with_interval(r)] for r in findings["classes"]),
        )
    print()
    _say(_advice(next((row for row in estimates if row["k"] == RULE_K), widest)))


def _advice(row: dict[str, Any]) -> str:
    value, origin = row["p_prime"], f"the thesis's rule, from pope at k={row['k']}"
    if value is None:
        return f"Dropout: {origin}, gives no p'. It needs k of at least 3 and a finite estimate."
    if not row["is_probability"]:
        return (
            f"Dropout: {origin}, gives p' = {value:.2f}, which is no probability. To train, "
            "choose one with --config.dropout.keep_prob."
        )
    digits = _digits(value)
    rates = f"keep probability {value:.{digits}f}, drop rate {1 - value:.{digits}f}"
    advice = f"Dropout: {rates} ({origin})."
    if value < LOW_KEEP_PROB:
        advice += " That drops nearly every unit: the rule gives less, the larger the images are."
    return advice


def _say(paragraph: str) -> None:
    print(textwrap.fill(paragraph, 80))


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def _with_interval(row: dict[str, Any]) -> str:
    bounds = row["mle_interval"]
    return _number(row["mle"]) + (f" ({bounds[0]:.2f} to {bounds[1]:.2f})" if bounds else "")


def _p_prime(row: dict[str, Any]) -> str:
    if (value := row["p_prime"]) is None:
        return "-"
    return f"{value:.{_digits(value)}f}" + ("" if row["is_probability"] else " (no probability)")


def _digits(probability: float) -> int:
    return 4 if probability < LOW_KEEP_PROB else 2
