"""Each notebook is stored with its figures, and finds what its text says at a reduced size."""

import re
from pathlib import Path

import nbclient
import nbformat
import pytest

from tests.helpers import QUICK_COMPILATION, ROOT, child_environment
from tests.published import write_resnet

NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))
MAX_BYTES = 250_000
# A slash that starts a word and leads to a folder, or a Windows drive. Colab's Drive is meant.
ABSOLUTE_PATH = re.compile(r"""(?:^|[\s"'`(=])(/(?!content/drive)[\w.-]+/\S*|[A-Z]:\\\S*)""")

SMALLER = {
    "1_intrinsic_dimension": {
        "NUM_POINTS": 500,
        "DIMENSIONS": (2, 20),
        "HIDDEN": (64, 64),
        "EPOCHS": 3,
    },
    "2_training": {"HIDDEN": (32,), "EPOCHS": 6},
    "3_sweep": {
        "MODEL": {"name": "mlp", "hidden": (32,)},
        "EPOCHS": 1,
        "SEEDS": 2,
        "AUTO_HIDDEN": (64,),
        "AUTO_EPOCHS": 15,
    },
    "4_when_dropout_helps": {
        "SIZES": (300, 10_000),
        "SURFACE_SIZES": (100,),
        "WIDTHS": (30,),
        "SEEDS": 3,
        "STEPS": 1200,
    },
    "5_your_own_data": {"PRETRAINED": "tiny_resnet", "EXAMPLES_PER_CLASS": 20},
    "6_language_model_layers": {"MODEL": "tiny_gpt2", "NUM_SENTENCES": 100},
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
    "3_sweep": [
        """np.isclose(keep_probs["p' k=5"], p_prime) and keep_probs["baseline"] == 0.65""",
        """format((means - margins)["p' k=5"], "+.2f") + " to" in report.verdict[0]""",
        """means["p' k=3"] < 0""",
        "paths['noisy']['keep_prob'].iloc[-1] < paths['clean']['keep_prob'].iloc[-1]",
    ],
    "4_when_dropout_helps": ["gains[30][0].mean() > gains[30][-1].mean() + 1"],
    "5_your_own_data": [
        "table_summary.test_accuracy > 0.9",
        "photo_answers.probabilities.shape == (30, 3)",
    ],
    "6_language_model_layers": [
        "np.isclose(layers[0].mle, idsam.intrinsic_dimension("
        "(states[0] * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)).value, 1e-3)",
        "courses['Pooled with the padding'][0].mle != courses['Pooled'][0].mle",
    ],
}


def shrink(notebook, sizes):
    [cell] = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ()))
    for name, value in sizes.items():
        assert name in cell.source
        cell.source += f"\n{name} = {value!r}"


def write_language_model(folder):
    """A tiny GPT-2 with random weights, which reads bytes."""
    pytest.importorskip("torch").manual_seed(0)
    transformers = pytest.importorskip("transformers")
    config = transformers.GPT2Config(vocab_size=384, n_embd=32, n_layer=3, n_head=2)
    transformers.GPT2Model(config).save_pretrained(folder)
    transformers.ByT5Tokenizer().save_pretrained(folder)


def draws(cell):
    return any(call in cell.source for call in ("plt.show()", "display(Image", "show_confusion("))


def has_figure(cell):
    return any("image/png" in output.get("data", {}) for output in cell.outputs)


def check_figures(notebook):
    drawing_cells = [cell for cell in notebook.cells if cell.cell_type == "code" and draws(cell)]
    assert len(drawing_cells) >= 2
    assert [cell.source for cell in drawing_cells if not has_figure(cell)] == []


def texts(cell):
    yield cell.source
    for output in cell.get("outputs", ()):
        yield output.get("text", "")
        yield from (text for kind, text in output.get("data", {}).items() if kind != "image/png")


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_is_stored_with_small_and_clean_outputs(path):
    """`notebooks/refresh.py` stores them."""
    notebook = nbformat.read(path, 4)
    check_figures(notebook)
    assert path.stat().st_size < MAX_BYTES

    code_cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in code_cells] == list(range(1, len(code_cells) + 1))
    assert not any("execution" in cell.metadata for cell in code_cells), "It has timestamps."
    text = "\n".join(text for cell in notebook.cells for text in texts(cell))
    assert ABSOLUTE_PATH.findall(text) == []
    assert "\r" not in text, "It has a progress bar."


@pytest.mark.slow
@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_and_draws_its_figures(path):
    notebook = nbformat.read(path, 4)
    shrink(notebook, SMALLER[path.stem])
    write_resnet("tiny_resnet")
    if "tiny_gpt2" in SMALLER[path.stem].values():
        write_language_model("tiny_gpt2")
    notebook.cells += [nbformat.v4.new_code_cell(f"assert {each}") for each in LESSONS[path.stem]]
    # These nets are so small that compiling them well takes longer than it saves.
    environment = child_environment(XLA_FLAGS=QUICK_COMPILATION, JAX_PLATFORMS="cpu")
    environment.pop("MPLBACKEND", None)  # The kernel's own backend is what captures the figures.
    nbclient.NotebookClient(notebook, timeout=600).execute(cwd=Path.cwd(), env=environment)
    check_figures(notebook)
