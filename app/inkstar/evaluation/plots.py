"""Plots of result tables. Requires matplotlib, which the `plots` extra installs."""

import textwrap
from collections.abc import Iterable
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names

from inkstar.evaluation.tables import Cell, Estimate, Table

# Criteria often have Chinese names, and matplotlib's default font has no Chinese glyphs.
CHINESE_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Microsoft YaHei", "WenQuanYi Micro Hei")
MARKERS = "osD^v"


def save_plots(tables: Iterable[Table], output_directory: Path) -> list[Path]:
    """Save a PNG file for each table that sets `plot`, and return the paths. Intervals are bands or error bars."""
    output_directory.mkdir(parents=True, exist_ok=True)
    fonts = ["DejaVu Sans", *sorted(set(CHINESE_FONTS) & set(get_font_names()))]
    paths = []
    with matplotlib.rc_context({"font.family": fonts, "text.parse_math": False}):
        for table in tables:
            if table.plot and table.rows:
                figure = Figure(figsize=(8, 4.8), layout="constrained")
                _draw_table(figure.subplots(), table)
                figure.supxlabel(textwrap.fill(table.note, 125), fontsize=8, color="0.35")
                path = output_directory / f"{table.name}.png"
                figure.savefig(path, dpi=130)
                paths.append(path)
    return paths


def _draw_table(axes: Axes, table: Table) -> None:
    labels = [row[0] for row in table.rows]
    numeric_labels = np.array([_to_estimate(label).value for label in labels])
    has_numeric_axis = table.plot == "line" and not np.isnan(numeric_labels).any()
    x_positions = numeric_labels if has_numeric_axis else np.arange(len(labels), dtype=float)
    series_names = table.columns[1:]
    for index, name in enumerate(series_names):
        values, lows, highs = np.array([_to_estimate(row[index + 1]) for row in table.rows]).T
        if table.plot == "line":
            (line,) = axes.plot(x_positions, values, marker=MARKERS[index % len(MARKERS)], label=name)
            axes.fill_between(x_positions, lows, highs, color=line.get_color(), alpha=0.12, linewidth=0)
        else:
            bar_width = 0.8 / len(series_names)
            bar_centers = x_positions + (index - (len(series_names) - 1) / 2) * bar_width
            axes.bar(bar_centers, values, bar_width, label=name)
            axes.vlines(bar_centers, lows, highs, color="0.2", linewidth=1)
    tick_labels = [f"{label:g}" if isinstance(label, float) else textwrap.fill(str(label), 18) for label in labels]
    axes.set_xticks(x_positions, tick_labels)
    axes.set(title=table.title, xlabel=table.columns[0], axisbelow=True)
    axes.grid(axis="y", color="0.9")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)


def _to_estimate(cell: Cell) -> Estimate:
    """Convert `cell`, with NaN for a missing value or interval."""
    if isinstance(cell, Estimate):
        return cell
    value = np.nan if cell is None or isinstance(cell, str) else float(cell)
    return Estimate(value=value, low=np.nan, high=np.nan)
