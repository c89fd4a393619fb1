"""A published model's files, from Hugging Face or from a folder."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import huggingface_hub
from huggingface_hub import errors

from idsam.common.errors import InputError

WEIGHTS = "model.safetensors"


@dataclass(frozen=True)
class Origin:
    name: str  # On the hub, or a folder's absolute path.
    revision: str | None = None  # The hub's commit.

    def file(self, name: str) -> Path:
        if not Path(self.name).is_absolute():
            return self._downloaded(name)
        if not (path := Path(self.name, name)).is_file():
            raise self._lacks(name)
        return path

    def read(self, name: str) -> dict[str, Any]:
        try:
            return dict(json.loads(self.file(name).read_bytes()))
        except (json.JSONDecodeError, UnicodeDecodeError, TypeError) as error:
            raise InputError(f"{name} of {self.name} is damaged ({error}).") from error

    def _downloaded(self, name: str) -> Path:
        try:
            return Path(huggingface_hub.hf_hub_download(self.name, name, revision=self.revision))
        except (
            errors.HFValidationError,
            errors.HfHubHTTPError,
            errors.EntryNotFoundError,
        ) as error:
            # The client reports a refusal, too, as a file that its cache lacks.
            was_answered = isinstance(error.__cause__, errors.HfHubHTTPError)
            if isinstance(error, errors.LocalEntryNotFoundError) and not was_answered:
                raise InputError(
                    f"{self.name} is not in the cache, and Hugging Face cannot be reached. Connect "
                    "once, or name a folder that holds the model's files."
                ) from error
            if self.revision:  # Its config was there.
                raise self._lacks(name) from error
            raise InputError(
                f"{self.name!r} is no folder, and no public model on Hugging Face. Check the "
                "name; one that exists is facebook/dinov2-small."
            ) from error

    def _lacks(self, name: str) -> InputError:
        why = " idsam loads only safetensors, since a pickle can run code." * (name == WEIGHTS)
        return InputError(f"The pretrained model {self.name} has no {name}.{why}")


def find_origin(name: str) -> Origin:
    """A hub name is pinned to today's commit, so that all its files belong together."""
    if (folder := Path(name).expanduser()).exists() or folder.is_absolute():
        if not folder.is_dir():
            raise InputError(f"{name} is no folder. Name the one that holds the model's files.")
        return Origin(str(folder.resolve()))
    snapshot = Origin(name).file("config.json").parent
    return Origin(name, revision=snapshot.name)
