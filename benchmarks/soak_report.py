"""A soak run's Markdown tables, and its plot of memory."""

import json
import re
from collections import Counter, defaultdict

import numpy as np
from soak_audit import FINDINGS

_SHARES = (0.1, 0.25, 0.5, 0.75, 1)


def listed(counts, form=","):
    return "; ".join(f"{name}: {count:{form}}" for name, count in counts.items()) or "none"


def logged_errors(logs):
    """The servers' errors, by event. Workers are left out: Celery logs each try to reconnect."""
    return Counter(
        json.loads(line)["event"].splitlines()[0]
        for log in logs.glob("*.log")
        if not log.name.startswith("worker")
        for line in log.read_text().splitlines()
        if re.search(r'"level": ?"(error|critical)".*}$', line)
    )


def summary(ledger, found, jobs, taken_over, logged):
    waits, run = ledger.waits("answered") or [0], ledger.tally("run")
    faults = ledger.tally("faults")
    failovers = {name: faults.pop(name) for name in list(faults) if name.endswith("failover")}
    cpu = {name: 1000 * s / max(ledger.answers, 1) for name, s in ledger.tally("cpu").items()}
    statuses = {status: len(ledger.sessions(status)) for status in ("finished", "open", "refused")}
    rows = {
        "Acknowledged answers": f"{ledger.answers:,} ({listed(ledger.answers_by_model())})",
        "Undos": f"{len(ledger.waits('undone')):,}",
        "Sessions": listed(statuses),
        "Minutes under load": f"{run.get('seconds', 0) / 60:.1f}",
        "`kill -9`": listed(faults),
        "Redis failovers": listed(failovers),
        "Restarts after `kill -9` of everything": run["starts"] - 1,
        "Failed requests": listed(ledger.tally("errors")),
        "Errors in the servers' logs": listed(logged),
        "Read back": f"{found['answers']:,} answers in {found['sessions']:,} sessions",
        **{finding.capitalize(): found[finding] for finding in FINDINGS},
        "Wait for an answer, in seconds": listed(
            dict(
                zip(("median", "p99", "longest"), np.percentile(waits, (50, 99, 100)), strict=True)
            ),
            ".2f",
        ),
        "Jobs": f"{listed(jobs)}; taken over from a killed worker: {taken_over}",
        "CPU for an answer, in ms": listed(cpu | {"in all": sum(cpu.values())}, ".2f"),
    }
    return _table(["Soak run", ""], rows.items())


def memory(ledger):
    """Each process's size at several points of the run."""
    points = [share * ledger.answers for share in _SHARES]
    rows = []
    for name, (seconds, answers, pids, megabytes) in _by_process(ledger).items():
        sizes = [megabytes[np.abs(answers - point).argmin()] for point in points]
        life = max(np.ptp(seconds[pids == pid]) for pid in set(pids)) / 60
        rows.append([name, *(f"{number:.0f}" for number in (*sizes, megabytes.max(), life))])
    head = ["Resident MiB after so many answers", *(f"{point:,.0f}" for point in points)]
    return _table([*head, "Peak", "Longest life, in minutes"], rows)


def plot_memory(ledger, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 4.5), layout="constrained")
    axes = figure.subplot_mosaic(
        [["orchestrator", "generator", "reward"], ["worker", "redis", "sentinel"]], sharex=True
    )
    for name, (_, answers, pids, megabytes) in _by_process(ledger).items():
        kind, number = name.split("-")
        restarts = np.flatnonzero(np.diff(pids)) + 1  # The line breaks at each.
        answers, megabytes = np.insert([answers, megabytes], restarts, np.nan, axis=1)
        axes[kind].plot(answers / 1000, megabytes, linewidth=1, label=f"replica {number}")
    for kind, axis in axes.items():
        axis.set(title=kind.capitalize(), ylim=(0, 1.15 * axis.get_ylim()[1]))
    axes["sentinel"].legend(frameon=False, loc="lower right")
    figure.supxlabel("Thousands of answers")
    figure.supylabel("Resident MiB")
    figure.savefig(path, dpi=100)


def _by_process(ledger):
    """For each process, arrays of seconds, answers, pids and megabytes."""
    rows = defaultdict(list)
    for seconds, answers, process, pid, megabytes in ledger.samples():
        rows[process].append((seconds, answers, pid, megabytes))
    return {name: np.array(rows[name]).T for name in sorted(rows)}


def _table(head, rows):
    lines = [head, ["---"] * len(head), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
