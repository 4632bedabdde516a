"""The import job: `pbig models add`, up to the point where the model would get its name."""

import tempfile
from contextlib import chdir, nullcontext
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from pbig.jobs import sources
from pbig.jobs.records import ImportJob
from pbig.models import adding
from pbig.models.catalog import Catalog, check_name
from pbig.models.importing.add import import_model
from pbig.models.importing.options import Options
from pbig.runtime.compute import best_device
from pbig.runtime.progress import Report
from pbig_worker.settings import WorkerSettings


def within(report: Report, start: float, end: float) -> Report:
    """For a stage that takes the job from one share to another."""
    return lambda done, doing: report(start + (end - start) * done, doing)


def import_source(
    spec: ImportJob, folder: Path, settings: WorkerSettings, report: Report
) -> tuple[str, dict[str, Any]]:
    """The job's message and result. It changes the process's folders, so give it its own."""
    catalog, warnings = Catalog(settings), list[str]()
    order = sources.read_order(catalog.artifacts, spec.source)
    check_name(order.name)
    # A container's /tmp is small, or is memory. The dot keeps these files out of backups.
    (work := folder.absolute() / ".work").mkdir(parents=True, exist_ok=True)
    tempfile.tempdir = str(work)
    with tempfile.TemporaryDirectory() as copies, tempfile.TemporaryDirectory() as scratch:
        files = sources.download(
            catalog.artifacts, spec.source, order, Path(copies), within(report, 0, 0.1)
        )
        report(0.1, f"loading and checking {order.name}")
        options = TypeAdapter(Options).validate_python(order.options)
        with chdir(files):
            model, origin = import_model(order.name, order.source, options, Path(scratch))
        report(0.3, f"storing {order.name}")
        catalog.store(model)
        adding.keep_extras(catalog, model, warnings.append)
        lines = [adding.summary(catalog, order.name, model, origin, order.stage)]

    result = {"name": order.name, "model_version": model.version, "staged": order.stage}
    if order.embedding and not model.space.is_large:
        reporting, device = nullcontext(within(report, 0.3, 1)), best_device(settings.device)
        if fitted := adding.ship_missing_embedding(
            catalog, model.version, order.embedding, settings, device, reporting, warnings.append
        ):
            lines.append(f"Learned its embedding: {fitted}.")
            result |= {"embedding_samples": fitted.samples}
    return "\n".join([*lines, *warnings, adding.next_step(order.name, model, order.stage)]), result
