"""Estimates a worker's memory, so that a job that cannot fit is refused before it starts."""

from dwpz.models.inputs import LogSummary
from dwpz.store.manifest import Plan

# Upper bounds on the peaks of `hybrid`, the hungrier model, on made-up data of different shapes.
_PROCESS = 650_000_000  # Python, the libraries and the compiled kernels
_PER_PANEL_EVENT, _PER_PANEL_USER, _PER_ITEM = 200, 1_000, 3_700
_PER_BLOCK_EVENT, _PER_LIST_ENTRY = 200, 100


def worker_bytes(summary: LogSummary, plan: Plan) -> int:
    """A worker holds the panel, arrays sized by items, and one block."""
    panel = plan.panel_share * (_PER_PANEL_EVENT * summary.events + _PER_PANEL_USER * summary.users)
    listed = summary.users * min(plan.settings.top, summary.items)
    block = (_PER_BLOCK_EVENT * summary.events + _PER_LIST_ENTRY * listed) / plan.blocks
    return int(_PROCESS + panel + _PER_ITEM * summary.items + block)
