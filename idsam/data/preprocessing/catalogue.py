"""The preprocessors, by the names under which runs store them."""

import dataclasses
from typing import Any

from idsam.data.preprocessing.columns import Columns
from idsam.data.preprocessing.pixels import BytePixels, Pixels, PublishedPixels
from idsam.data.preprocessing.protocol import Preprocessor

PREPROCESSORS: dict[str, Any] = {
    "pixels": Pixels,
    "byte_pixels": BytePixels,
    "columns": Columns,
    "published_pixels": PublishedPixels,
}


def to_record(preprocessor: Any) -> dict[str, Any]:
    [kind] = (name for name, each in PREPROCESSORS.items() if type(preprocessor) is each)
    return {"kind": kind, **dataclasses.asdict(preprocessor)}


def from_record(record: dict[str, Any]) -> Preprocessor:
    fields = {name: value for name, value in record.items() if name != "kind"}
    if "pixels" in fields:  # One preprocessor within another.
        fields["pixels"] = Pixels(**fields["pixels"])
    return PREPROCESSORS[record["kind"]](**fields)
