"""The captions job: learns each way to complete text, and stores the best if it is an advance."""

from pathlib import Path
from typing import Any

import torch

from pbig.errors import InvalidInputError
from pbig.jobs.records import CaptionsJob
from pbig.models.captions.collection import Captions
from pbig.models.captions.completer import Completer
from pbig.models.captions.completer_file import decode_completer, encode_completer
from pbig.models.catalog import Catalog
from pbig.models.folder import CAPTIONS
from pbig.runtime.files import write_atomically
from pbig.runtime.progress import Report
from pbig.training.captions.run import CaptionsRun
from pbig.training.captions.scores import perplexity
from pbig_worker.settings import WorkerSettings

_CURRENT = "the current method"


def learn_completions(
    spec: CaptionsJob, folder: Path, settings: WorkerSettings, report: Report
) -> tuple[str, dict[str, Any]]:
    """The current network stays unless it is beaten, but the captions on offer become today's."""
    torch.set_num_threads(1)
    catalog, version = Catalog(settings), spec.model_version
    if not (copy := folder / CAPTIONS).exists():  # A later attempt gets the same ones.
        write_atomically(copy, catalog.captions(version).dump())
    captions = Captions.parse(copy.read_bytes())
    run = CaptionsRun(folder, captions, spec, report)
    networks, methods = run.learn(), {}
    for number, (name, network) in enumerate(networks.items()):
        completer = run.blind(captions.counts, network)
        methods[name] = {
            "keystrokes_saved": run.score(completer, name, 0.8 + 0.05 * number),
            "perplexity": perplexity(completer, run.held_out),
        }
    saved = {name: figures["keystrokes_saved"] or 0 for name, figures in methods.items()}
    best = max(saved, key=saved.__getitem__)

    rival, its_saved, id = catalog.learned(version).get("caption-generator"), None, None
    try:
        current = rival and decode_completer(rival)
    except InvalidInputError:  # A damaged one offers nothing.
        current = None
    winner, network = best, networks[best]
    if current:
        its_saved = run.score(run.blind(captions.counts, current.network), _CURRENT, 0.95)
        if saved[best] <= (its_saved or 0):
            winner, network = _CURRENT, current.network
    served = Completer.of(captions.counts, network)
    if not current or winner != _CURRENT or served.captions != current.captions:
        id = catalog.write(encode_completer(served, version))

    figures = ", ".join(f"{name} {share:.1%}" for name, share in saved.items())
    figures += "" if its_saved is None else f", {_CURRENT} {its_saved:.1%}"
    return (
        f"{f'published {id} ({winner})' if id else 'not published'}: "
        + (f"held-out keystrokes saved: {figures}" if run.held_out else "too few to hold any out"),
        {
            "caption_generator": id,
            "method": best,
            "methods": methods,
            "compared_with": rival and rival.id,
            "its_keystrokes_saved": its_saved,
            "captions": len(captions.counts),
            "held_out": len(run.held_out),
            "resumed_at_step": run.resumed_at,
        },
    )
