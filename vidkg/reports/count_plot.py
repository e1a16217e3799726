"""A chart of counts: a panel for each direction, with the classes stacked."""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from vidkg.errors import VidkgError
from vidkg.export.output import writing_to
from vidkg.reports.count_request import Count
from vidkg.reports.fonts import chinese_font

FORMATS = ("png", "svg", "pdf", "jpg", "jpeg")
MAX_PANELS = 16
MAX_LABELS = 8
SEEN, UNSEEN = "0.35", "#f3c9c4"


def plot_counts(rows: Sequence[Count], path: str | Path) -> None:
    format = Path(path).suffix[1:].lower()
    if format not in FORMATS:
        raise VidkgError(f"{path} does not name a picture; end it in .png, .svg or .pdf")
    panels = defaultdict(list)
    for row in rows:
        panels[row.camera, row.video, row.place, row.direction].append(row)
    if not 0 < len(panels) <= MAX_PANELS:
        raise VidkgError(
            f"a plot holds 1 to {MAX_PANELS} panels, one for each camera, undated video and "
            f"direction, and this needs {len(panels)}; change --camera, --since or --until"
        )
    concepts = sorted({row.concept for row in rows})
    fonts = ["DejaVu Sans", *([font.name] if (font := chinese_font()) else [])]
    with rc_context({"text.parse_math": False, "font.family": fonts}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(11, 0.8 + 2.9 * len(panels)), layout="constrained")
        all_axes = figure.subplots(len(panels), sharey=True, squeeze=False)[:, 0]
        for axes, own in zip(all_axes, panels.values(), strict=True):
            _draw_panel(axes, own, concepts)
        key = [Patch(color=_colour(n), label=concept) for n, concept in enumerate(concepts)]
        key += [Patch(color=SEEN, label="share seen"), Patch(color=UNSEEN, label="not seen")]
        figure.legend(handles=key, loc="outside lower center", ncols=7, frameon=False)
        with writing_to(path) as file:
            figure.savefig(file, format=format, dpi=120)


def _draw_panel(axes: Axes, rows: list[Count], concepts: list[str]) -> None:
    first = rows[0]
    intervals = list({row.start: row for row in rows}.values())
    number = {row.start: n for n, row in enumerate(intervals)}
    counts = np.zeros((len(concepts), len(intervals)))
    for row in rows:
        counts[concepts.index(row.concept), number[row.start]] = row.count or 0
    edges, tops = np.arange(len(intervals) + 1), counts.cumsum(0)
    for n, top in enumerate(tops):
        axes.stairs(top, edges, baseline=top - counts[n], fill=True, color=_colour(n), zorder=2)
    strip = axes.inset_axes((0, -0.11, 1, 0.09), sharex=axes, facecolor=UNSEEN)
    strip.stairs([row.coverage for row in intervals], edges, fill=True, color=SEEN)
    strip.set(ylim=(0, 1), yticks=[], xlabel="seconds" if first.video else None)
    strip.spines[:].set_visible(False)
    axes.tick_params(bottom=False, labelbottom=False)
    if len(intervals) <= 100:
        for edge in edges:
            axes.axvline(float(edge), color="white", linewidth=1, zorder=3)
    times = [*(row.start for row in intervals), intervals[-1].end]
    ticks = edges[:: _tick_step(len(edges))]
    axes.set_xticks(ticks, _labels([times[tick] for tick in ticks]))
    axes.set(xlim=(0, len(intervals)), ylabel="count")
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.spines[["top", "right"]].set_visible(False)
    names = dict.fromkeys(filter(None, (first.camera, first.video, first.place, first.direction)))
    doubtful = sum(row.doubtful or 0 for row in rows)
    left_out = f"; {doubtful:,} doubtful left out" if doubtful else ""
    axes.set_title(f"{' · '.join(names)} ({counts.sum():,.0f}{left_out})", loc="left")


def _tick_step(count: int) -> int:
    """Steps that fall on round times for intervals of minutes, quarters and hours."""
    steps = (1, 2, 4, 6, 12, 24, 48, *(96 * 2**n for n in range(16)))
    return next(step for step in steps if count <= step * (MAX_LABELS + 1))


def _labels(times: list[datetime | float]) -> list[str]:
    seconds = any(isinstance(time, datetime) and time.second for time in times)
    labels, day = [], None
    for time in times:
        if isinstance(time, datetime):
            clock = f"{time:%H:%M:%S}" if seconds else f"{time:%H:%M}"
            labels.append(clock if time.date() == day else f"{clock}\n{time:%Y-%m-%d}")
            day = time.date()
        else:
            labels.append(f"{time:g}")
    return labels


def _colour(number: int) -> str:
    return f"C{number % 10}"
