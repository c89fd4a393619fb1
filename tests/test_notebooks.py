"""Each notebook runs at a reduced size, draws its figures, and finds what its text says."""

from pathlib import Path

import nbclient
import nbformat
import pytest

from tests.helpers import QUICK_COMPILATION, ROOT, child_environment
from tests.published import write_resnet

pytestmark = pytest.mark.slow

NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))

SMALLER = {
    "1_intrinsic_dimension": {
        "NUM_POINTS": 500,
        "DIMENSIONS": (2, 20),
        "HIDDEN": (64, 64),
        "EPOCHS": 3,
    },
    "2_training": {"HIDDEN": (32,), "EPOCHS": 6},
    "3_sweep": {"HIDDEN": (64,), "EPOCHS": 15, "SEEDS": 2},
    "4_when_dropout_helps": {
        "SIZES": (300, 10_000),
        "SURFACE_SIZES": (100,),
        "WIDTHS": (30,),
        "SEEDS": 3,
        "STEPS": 2000,
    },
    "5_your_own_data": {"PRETRAINED": "tiny_resnet", "EXAMPLES_PER_CLASS": 20},
}

# These hold at the reduced sizes too. They are evaluated after a notebook's last cell.
LESSONS = {
    "1_intrinsic_dimension": [
        "estimates['mle'][-1] < 0.8 * DIMENSIONS[-1]",
        "np.allclose(estimates['calibrated'], DIMENSIONS, rtol=0.15)",
        "round(square.value) == 2 < square.scales[-1].mle < square.scales[0].mle",
        "digits.holds_between is None",
        "courses['Trained'][-2] < courses['Trained'][0] < courses['Untrained'][-2]",
    ],
    "2_training": [
        "np.allclose(ends['SAM'], 1, atol=0.05) and ends['Gradient descent'][0] > 2.5",
        "np.ptp(profiles['sam']) < np.ptp(profiles['plain'])",
        "difference == 0",
    ],
    "3_sweep": ["paths['noisy']['keep_prob'].iloc[-1] < paths['clean']['keep_prob'].iloc[-1]"],
    "4_when_dropout_helps": ["gains[30][0].mean() > gains[30][-1].mean() + 1"],
    "5_your_own_data": [
        "table_summary.test_accuracy > 0.9",
        "photo_answers.probabilities.shape == (30, 3)",
    ],
}


def shrink(notebook, sizes):
    [cell] = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ()))
    for name, value in sizes.items():
        assert name in cell.source
        cell.source += f"\n{name} = {value!r}"


def draws(cell):
    return any(call in cell.source for call in ("plt.show()", "display(Image", "show_confusion("))


def has_figure(cell):
    return any("image/png" in output.get("data", {}) for output in cell.outputs)


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_and_draws_its_figures(path):
    notebook = nbformat.read(path, 4)
    code_cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in code_cells), "Store the notebook without outputs."

    shrink(notebook, SMALLER[path.stem])
    write_resnet("tiny_resnet")
    notebook.cells += [nbformat.v4.new_code_cell(f"assert {each}") for each in LESSONS[path.stem]]
    # These nets are so small that compiling them well takes longer than it saves.
    environment = child_environment(XLA_FLAGS=QUICK_COMPILATION, JAX_PLATFORMS="cpu")
    environment.pop("MPLBACKEND", None)  # The kernel's own backend is what captures the figures.
    nbclient.NotebookClient(notebook, timeout=600).execute(cwd=Path.cwd(), env=environment)

    drawing_cells = [cell for cell in code_cells if draws(cell)]
    assert len(drawing_cells) >= 2
    assert [cell.source for cell in drawing_cells if not has_figure(cell)] == []
