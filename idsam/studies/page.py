"""A self-contained HTML page of text, figures and tables."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2
from matplotlib.figure import Figure

from idsam.common.figures import save_figure
from idsam.common.storage import replacing


@dataclass(frozen=True)
class Chart:
    name: str  # Of its files.
    figure: Figure
    caption: str
    is_wide: bool = False


@dataclass(frozen=True)
class TextTable:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    shades: Sequence[Sequence[float]] = ()  # From 0 to 1 for each cell, which makes a heat map.


@dataclass(frozen=True)
class Section:
    title: str
    paragraphs: Sequence[str] = ()
    charts: Sequence[Chart] = ()
    tables: Sequence[TextTable] = ()


def write_page(path: Path, title: str, lead: Sequence[str], sections: Sequence[Section]) -> None:
    """Write the page, and each figure as PDF and PNG in `figures/` beside it."""
    for chart in (chart for section in sections for chart in section.charts):
        for suffix in ("pdf", "png"):
            with replacing(path.parent / "figures" / f"{chart.name}.{suffix}") as file:
                save_figure(chart.figure, file, suffix)
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True
    )
    html = environment.get_template("page.html").render(
        title=title, lead=lead, sections=sections, embedded=_embedded
    )
    with replacing(path) as file:
        file.write(html.encode())


def _embedded(figure: Figure) -> str:
    buffer = io.BytesIO()
    save_figure(figure, buffer, "svg")
    return f"data:image/svg+xml;base64,{base64.b64encode(buffer.getvalue()).decode()}"
