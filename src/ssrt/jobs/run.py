"""A whole run, from the paths that were given to the files that are written."""

import logging

from ssrt.files import remove_abandoned_drafts
from ssrt.jobs.listener import Listener
from ssrt.jobs.models import Models
from ssrt.jobs.planning import Plan
from ssrt.jobs.request import Request

log = logging.getLogger(__name__)


def announce(plan: Plan, listener: Listener) -> None:
    """Name the files that will not be upscaled."""
    for path, reason in plan.skipped.items():
        log.info("skipped %s: %s", path, reason)
    for problem in plan.problems:
        listener.failed(problem)


def carry_out(
    plan: Plan, request: Request, models: Models, listener: Listener, cluster: str | None = None
) -> None:
    """Do a plan's tasks, here or on a Ray cluster. With none to do, torch is never imported."""
    for folder in {path.parent for task in (*plan.tasks, *plan.finished) for path in task.paths}:
        remove_abandoned_drafts(folder)
    if plan.tasks and cluster is not None:
        from ssrt.jobs.cluster import run_on_ray

        run_on_ray(cluster, plan.tasks, request, models, listener)
    elif plan.tasks:
        from ssrt.jobs.batch import Batch

        Batch(models, listener).run(plan.tasks)
