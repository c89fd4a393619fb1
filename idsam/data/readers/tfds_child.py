"""The child process that prepares a TFDS set. Its arguments are those of `main`."""

import contextlib
import os
import sys


def main(name: str, data_dir: str, download_dir: str) -> int:
    """Prepare the set. Standard output gets the cause of a failure, and nothing else."""
    os.environ.update(CUDA_VISIBLE_DEVICES="", JAX_PLATFORMS="cpu", TF_CPP_MIN_LOG_LEVEL="3")
    try:
        with contextlib.redirect_stdout(sys.stderr):
            import tensorflow_datasets as tfds

            builder = tfds.builder(name, data_dir=data_dir, file_format="array_record")
            builder.download_and_prepare(download_dir=download_dir)
    except Exception as error:  # Builders raise anything, and the parent reports it.
        print(f"{type(error).__name__}: {error}")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
