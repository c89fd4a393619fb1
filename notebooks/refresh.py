"""Run notebooks and store their outputs, small: `python notebooks/refresh.py notebooks/*.ipynb`.

Afterwards, read each "What to see" against its new figure.
"""

import base64
import io
import os
import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from PIL import Image

MAX_PIXELS = (1000, 1000)
NUM_COLOURS = 256


def smaller_png(encoded: str) -> str:
    picture = Image.open(io.BytesIO(base64.b64decode(encoded))).convert("RGB")
    picture.thumbnail(MAX_PIXELS)
    file = io.BytesIO()
    picture.quantize(NUM_COLOURS, Image.Quantize.MAXCOVERAGE).save(file, "png", optimize=True)
    return base64.b64encode(file.getvalue()).decode()


def is_about_widgets(output: nbformat.NotebookNode) -> bool:
    """Without ipywidgets, tqdm warns that its bars will be plain, and names its own file."""
    return "TqdmWarning: IProgress not found" in output.get("text", "")


def refresh(path: Path) -> None:
    notebook = nbformat.read(path, 4)
    client = NotebookClient(notebook, record_timing=False, coalesce_streams=True)
    environment = os.environ | {"TQDM_DISABLE": "1"}
    environment.pop("MPLBACKEND", None)  # The kernel's own backend is what captures the figures.
    with tempfile.TemporaryDirectory() as folder:  # An earlier run's results would be reused.
        client.execute(cwd=folder, env=environment)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if not is_about_widgets(output)]
            for output in cell.outputs:
                if "image/png" in output.get("data", {}):
                    output.data["image/png"] = smaller_png(output.data["image/png"])
    nbformat.write(notebook, path)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        refresh(Path(name))
