"""A benchmark as one HTML file that needs nothing else."""

import base64
import io
from pathlib import Path

import numpy as np
from jinja2 import Environment
from matplotlib.figure import Figure

from pbig.evaluation.protocol import TrialResult
from pbig.evaluation.results import ArmResult, Results
from pbig.evaluation.trial import target_latent
from pbig.models.images import encode_png
from pbig.models.model import Model

_STRIPS, _STRIP_LENGTH = 8, 8


def render_report(results: Results, trials: list[TrialResult], model: Model) -> str:
    """`trials` are the first arm's. Strips show its first targets, and not its best ones."""
    last = len(results.checkpoints) - 1
    columns = sorted({round(last * x**1.7) for x in np.linspace(0, 1, _STRIP_LENGTH)})
    strips = []
    for target, trial in enumerate(trials[:_STRIPS]):
        latents = [trial.estimates[column] for column in columns]
        latents.append(target_latent(model.space, results.plan.seed, target).tolist())
        pictures = model.generate(np.array(latents, np.float32))
        captions = [*(f"{trial.distances[column]:.2f}" for column in columns), "target"]
        urls = [_data_url("image/png", encode_png(picture)) for picture in pictures]
        strips.append(list(zip(urls, captions, strict=True)))
    template = Path(__file__).with_name("report.html").read_text("utf-8")
    return (
        Environment(autoescape=True)
        .from_string(template)
        .render(
            results=results,
            plan=results.plan,
            curves=_data_url("image/svg+xml", draw_curves(results, "svg")),
            strips=strips,
            strip_answers=[results.checkpoints[column] for column in columns],
        )
    )


def draw_curves(results: Results, file_format: str) -> bytes:
    """Plots one panel for each arm beside the arm that it is compared with."""
    by_name = {arm.name: arm for arm in results.arms}
    panels = [[by_name[arm.versus], arm] for arm in results.arms if arm.versus]
    panels = panels or [[arm] for arm in results.arms]
    width = min(len(panels), 4 if len(panels) > 6 else 3)
    height = -(-len(panels) // width)
    figure = Figure(figsize=(max(7, 3.2 * width), 0.8 + 2.8 * height), layout="constrained")
    grid = figure.subplots(height, width, sharey=True, squeeze=False).ravel()
    for axes, arms in zip(grid, panels, strict=False):
        for arm, colour in zip(arms, ("#4f46c8", "#d9730d"), strict=False):
            mean, low, high = _columns(arm)
            axes.plot(results.checkpoints, mean, color=colour, label=arm.name)
            axes.fill_between(results.checkpoints, low, high, color=colour, alpha=0.15, lw=0)
        axes.axhline(results.attributes_only.mean, color="grey", ls=":")
        if results.nearest_neighbour:
            axes.axhline(results.nearest_neighbour.mean, color="grey", ls="--")
        axes.legend(frameon=False, loc="lower left")
        axes.spines[["top", "right"]].set_visible(False)
    for axes in grid[len(panels) :]:
        axes.remove()
    figure.supxlabel(
        f"Simulated answers ({results.plan.person.judge} judge). "
        "Dotted: attributes only. Dashed: nearest neighbour.",
        fontsize=10,
    )
    figure.supylabel("Relative distance to the target", fontsize=10)
    file = io.BytesIO()
    figure.savefig(file, format=file_format)
    return file.getvalue()


def _columns(arm: ArmResult) -> np.ndarray:
    return np.array([(point.mean, point.low, point.high) for point in arm.curve]).T


def _data_url(media_type: str, data: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"
