"""What `idsam estimate` says to a person."""

import textwrap
from typing import Any

from idsam.analysis.estimate import Analysis, AtK, Findings, Interval
from idsam.analysis.source import Source
from idsam.cli.outputs import without_agreement
from idsam.common.phrases import counted
from idsam.common.tables import print_table
from idsam.dimension.neighbourhoods import IntrinsicDimension
from idsam.rules.thesis import LOW_KEEP_PROB, RULE_K

_SCALINGS = {
    "standard": "each column of numbers has mean 0 and deviation 1",
    "none": "the numbers keep their units",
}


def print_analysis(source: Source, analysis: Analysis) -> None:
    findings = analysis.findings
    _print_data(source, findings)
    _print_answer(findings)
    _print_formulas(findings)
    if analysis.chosen:
        print("\nSide by side:")
        print_table(["method", "k", "dimension (95% interval)"], map(_method_row, analysis.chosen))
    if classes := analysis.classes:
        size = max(each.num_compared for each in classes)
        print(f"\nEach class alone, in samples of {size:,} examples, at k={classes[0].k}:")
        print_table(
            ["class", "examples", "mle (95% interval)"],
            ([c.name, f"{c.num_samples:,}", _bounded(c.mle, c.mle_interval)] for c in classes),
        )
    if source.is_tokens:
        return
    print()
    if findings.metric == "euclidean" and not findings.num_reference:
        rows = findings.estimates
        _say(_advice(next((row for row in rows if row.k == RULE_K), rows[-1])))
    else:
        _say("Dropout: the thesis's rule gives a p' only from Euclidean distances within one set.")


def _print_data(source: Source, findings: Findings) -> None:
    count, copies = findings.num_samples, findings.num_duplicates
    shape = " x ".join(map(str, findings.shape))
    if len(findings.shape) == 1:
        shape = counted(findings.num_features, "feature")
    print(f"{source.name}: {count:,} examples of {shape}, {copies:,} exact copies")
    if findings.num_queries < count - copies:
        print(f"{findings.num_queries:,} of them were asked about, against all.")
    if findings.num_reference:
        print(f"Neighbours come from the reference's {findings.num_reference:,} distinct rows.")
    if findings.metric == "cosine":
        print("Only the examples' directions count, so a multiple of one is a copy of it.")
    if "scale" in source.preparation:
        _say(_preparation(source.preparation))


def _preparation(notes: dict[str, Any]) -> str:
    sentences = [f"Scaling: {notes['scale']} ({_SCALINGS[notes['scale']]})."]
    if columns := notes.get("columns"):
        sentences.append(
            f"Columns: {len(columns['numbers']):,} of numbers, {len(columns['categories']):,} of "
            f"categories, {len(columns['left_out']):,} left out."
        )
    if count := notes.get("num_rows_left_out"):
        sentences.append(f"Left out {counted(count, 'row')}.")
    if count := notes.get("num_filled"):
        sentences.append(f"Filled {counted(count, 'missing number')} with the column's median.")
    return " ".join(sentences)


def _print_answer(findings: Findings) -> None:
    if findings.calibrated is None:
        widest = findings.estimates[-1]
        print(f"\nIntrinsic dimension: {_number(widest.mle)}, by mle at k={widest.k}")
        _say("So few examples show no scales. Take that as a rough floor.")
        return
    if findings.holds_between:
        answer = _bounded(findings.calibrated, findings.calibrated_interval)
        distances = " to ".join(dict.fromkeys(f"{each:.4g}" for each in findings.holds_between))
        print(f"\nIntrinsic dimension: {answer}, at distances of {distances}")
        _say(
            "At that scale, the data varies in about that many independent ways, out of "
            f"{findings.num_features:,} values. The 95% interval allows for bias and noise, on "
            "data like the simulated shapes that the method calibrated was fitted on."
        )
    else:
        print(f"\nIntrinsic dimension: {without_agreement([s.value for s in findings.scales])}")
        _say("No range of scales agrees on one dimension, or the evidence for it is too weak.")
    print_table(
        ["distance", "points kept", "calibrated", "mle", "agrees"],
        (
            [
                f"{s.distance:.4g}",
                f"{s.num_points:,}",
                _number(s.value),
                _number(s.mle),
                "yes" * s.holds,
            ]
            for s in findings.scales
        ),
    )


def _print_formulas(findings: Findings) -> None:
    rows = findings.estimates
    ties = " Many neighbours here are ties, which can make them far too high."
    _say(
        "The papers' formulas read the k nearest neighbours. They come out too high on noise, and "
        "too low in many dimensions; the interval covers sampling alone."
        + (ties if findings.tied_share else "")
    )
    print_table(
        ["k", "mle (95% interval)", "pope", "levina_bickel", "gride", "p'"],
        (
            [
                str(row.k),
                _bounded(row.mle, row.mle_interval),
                *map(_number, (row.pope, row.levina_bickel, row.gride)),
                _p_prime(row),
            ]
            for row in rows
        ),
    )
    print(f"TwoNN, from the nearest two: {findings.twonn:.2f}")
    if len(rows[-1].samples) > 1:
        print(f"\nThese are means over {len(rows[-1].samples)} samples:")
        print_table(
            ["sample", "k", "mle", "pope"],
            (
                [str(number), str(row.k), _number(sample["mle"]), _number(sample["pope"])]
                for row in rows
                for number, sample in enumerate(row.samples, 1)
            ),
        )


def _method_row(result: IntrinsicDimension) -> list[str]:
    cell = _bounded(result.value, result.interval)
    if result.scales and not result.holds_between:
        cell = without_agreement([scale.value for scale in result.scales])
    return [result.method, str(result.k_used), cell]


def _advice(row: AtK) -> str:
    value, origin = row.p_prime, f"the thesis's rule, from pope at k={row.k}"
    if value is None:
        return f"Dropout: {origin}, gives no p'. It needs k of at least 3 and a finite estimate."
    if not row.is_probability:
        return (
            f"Dropout: {origin}, gives p' = {value:.2f}, which is no probability. To train, "
            "use --config.dropout.rule=auto, or choose one with --config.dropout.keep_prob."
        )
    digits = _digits(value)
    rates = f"keep probability {value:.{digits}f}, drop rate {1 - value:.{digits}f}"
    advice = f"Dropout: {rates} ({origin})."
    if value < LOW_KEEP_PROB:
        advice += " That drops nearly every unit: the rule gives less, the larger the images are."
        advice += " To train, use --config.dropout.rule=auto."
    return advice


def _say(paragraph: str) -> None:
    print(textwrap.fill(paragraph, 80))


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def _bounded(value: float, bounds: Interval) -> str:
    return _number(value) + (f" ({bounds[0]:.2f} to {bounds[1]:.2f})" if bounds else "")


def _p_prime(row: AtK) -> str:
    if (value := row.p_prime) is None:
        return "-"
    return f"{value:.{_digits(value)}f}" + ("" if row.is_probability else " (no probability)")


def _digits(probability: float) -> int:
    return 4 if probability < LOW_KEEP_PROB else 2
