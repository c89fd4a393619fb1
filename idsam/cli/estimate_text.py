"""What `idsam estimate` says to a person."""

from idsam.analysis.findings import AtK, ByMethod, ClassDimension, Findings
from idsam.cli.outputs import as_cell, say, without_agreement
from idsam.common.phrases import counted
from idsam.common.tables import print_table
from idsam.dimension.calibration.summary import NUM_NEIGHBOURS
from idsam.dimension.estimators import BEST_METHOD
from idsam.dimension.estimators.protocol import Scale
from idsam.dimension.wording import describe_parts, describe_reading, describe_scale
from idsam.rules.thesis import LOW_KEEP_PROB, RULE_K

_SCALINGS = {
    "standard": "each column of numbers has mean 0 and deviation 1",
    "none": "the numbers keep their units",
}


def print_findings(findings: Findings, name: str, is_tokens: bool) -> None:
    _print_data(name, findings)
    _print_answer(findings)
    _print_formulas(findings)
    if findings.methods:
        print("\nSide by side:")
        print_table(
            ["method", "k", "dimension (95% interval)"],
            (_method_row(each, findings) for each in findings.methods),
        )
    if classes := findings.classes:
        size = max(each.num_compared for each in classes)
        print(f"\nEach class alone, in samples of {size:,} examples, at k={classes[0].k}:")
        print_table(
            ["class", "examples", "mle (95% interval)"], (_class_row(c, size) for c in classes)
        )
    if is_tokens:
        return
    print()
    if findings.metric == "euclidean" and not findings.num_reference:
        rows = findings.estimates
        say(_advice(next((row for row in rows if row.k == RULE_K), rows[-1])))
    else:
        say("Dropout: the thesis's rule gives a p' only from Euclidean distances within one set.")


def _print_data(name: str, findings: Findings) -> None:
    count, copies = findings.num_samples, findings.num_duplicates
    shape = " x ".join(map(str, findings.shape))
    if len(findings.shape) == 1:
        shape = counted(findings.num_features, "feature")
    given = "given by their distances" if findings.metric == "precomputed" else f"of {shape}"
    print(f"{name}: {count:,} examples {given}, {copies:,} exact copies")
    if findings.is_sampled:
        say(
            f"A random {findings.num_queries:,} of them were asked about, against all. The "
            "intervals allow for that. --anchors=all asks about every one."
        )
    if findings.num_reference:
        print(f"Neighbours come from the reference's {findings.num_reference:,} distinct rows.")
    if findings.metric == "cosine":
        print("Only the examples' directions count, so a multiple of one is a copy of it.")
    if findings.scale:
        say(_preparation(findings, findings.scale))


def _preparation(findings: Findings, scale: str) -> str:
    sentences = [f"Scaling: {scale} ({_SCALINGS[scale]})."]
    if columns := findings.columns:
        sentences.append(
            f"Columns: {len(columns['numbers']):,} of numbers, {len(columns['categories']):,} of "
            f"categories, {len(columns['left_out']):,} left out."
        )
    if count := findings.num_rows_left_out:
        sentences.append(f"Left out {counted(count, 'row')}.")
    if count := findings.num_filled:
        sentences.append(f"Filled {counted(count, 'missing number')} with the column's median.")
    return " ".join(sentences)


def _print_answer(findings: Findings) -> None:
    if findings.calibrated is None:
        widest = findings.estimates[-1]
        print(f"\nIntrinsic dimension: {as_cell(widest.mle)}, by mle at k={widest.k}")
        is_few = findings.num_samples - findings.num_duplicates <= NUM_NEIGHBOURS
        if findings.metric == "precomputed" and not is_few:
            say("No points in a flat space have these distances, so its bias is not corrected.")
        else:
            say("So few examples show no scales. Take that as a rough floor.")
        return
    headline, *others = findings.readings
    if findings.holds_between:
        distances = " to ".join(dict.fromkeys(f"{each:.4g}" for each in findings.holds_between))
        print(f"\nIntrinsic dimension: {describe_reading(headline)}, at distances of {distances}")
    else:
        print(f"\nIntrinsic dimension: {without_agreement([s.value for s in findings.scales])}")
    for reading in others:
        print(f"Also: {describe_reading(reading)}")
    if more := describe_parts(findings.num_parts or 1, len(findings.readings)):
        say(more)
    if findings.reason and findings.at_scale:
        subject = f"That is for {headline.share:.0%} of the points. " if headline.share < 1 else ""
        say(f"{subject}{findings.reason} {describe_scale(findings.at_scale)}")
    else:
        say(
            "At that scale, the data varies in about that many independent ways, out of "
            f"{findings.num_features:,} values. The 95% interval allows for bias and noise, on "
            "data like the simulations that the method calibrated was fitted on."
        )
    header = ["distance", "points kept", "calibrated", "mle", "agrees"]
    print_table(header, map(_scale_row, findings.scales))


def _print_formulas(findings: Findings) -> None:
    rows = findings.estimates
    ties = " Many neighbours here are ties, which can make them far too high."
    say(
        "The papers' formulas read the k nearest neighbours. They come out too high on noise, and "
        "too low in many dimensions; the interval covers sampling alone."
        + (ties if findings.tied_share else "")
    )
    header = ["k", "mle (95% interval)", "pope", "levina_bickel", "gride", "p'"]
    print_table(header, map(_formula_row, rows))
    print(f"TwoNN, from the nearest two: {as_cell(findings.twonn, findings.twonn_interval)}")
    if len(rows[-1].samples) > 1:
        print(f"\nThese are means over {len(rows[-1].samples)} samples:")
        print_table(
            ["sample", "k", "mle", "pope"],
            (
                [str(number), str(row.k), as_cell(sample["mle"]), as_cell(sample["pope"])]
                for row in rows
                for number, sample in enumerate(row.samples, 1)
            ),
        )


def _scale_row(scale: Scale) -> list[str]:
    estimates, agrees = map(as_cell, (scale.value, scale.mle)), "yes" if scale.holds else ""
    return [f"{scale.distance:.4g}", f"{scale.num_points:,}", *estimates, agrees]


def _formula_row(row: AtK) -> list[str]:
    others = as_cell(row.pope), as_cell(row.levina_bickel), as_cell(row.gride, row.gride_interval)
    return [str(row.k), as_cell(row.mle, row.mle_interval), *others, _p_prime(row)]


def _class_row(found: ClassDimension, size: int) -> list[str]:
    note = f", from only {found.num_compared:,}" if found.num_compared < size else ""
    return [found.name, f"{found.num_samples:,}", as_cell(found.mle, found.mle_interval) + note]


def _method_row(row: ByMethod, findings: Findings) -> list[str]:
    cell = as_cell(row.value, row.interval)
    if row.method == BEST_METHOD and not findings.holds_between:
        cell = without_agreement([scale.value for scale in findings.scales])
    return [row.method, str(row.k), cell]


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


def _p_prime(row: AtK) -> str:
    if (value := row.p_prime) is None:
        return "-"
    return f"{value:.{_digits(value)}f}" + ("" if row.is_probability else " (no probability)")


def _digits(probability: float) -> int:
    return 4 if probability < LOW_KEEP_PROB else 2
