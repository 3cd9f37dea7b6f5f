"""A client of agentfs: a copy-on-write workspace for agents. Start from `Overlay`."""

from ._overlay import Client, Overlay
from ._transport import AgentfsError, Stream
from ._types import Change, Checkpoint, Diff, Event, ExecResult, Note, Output, Result, Status, Tool

__all__ = [
    "AgentfsError",
    "Change",
    "Checkpoint",
    "Client",
    "Diff",
    "Event",
    "ExecResult",
    "Note",
    "Output",
    "Overlay",
    "Result",
    "Status",
    "Stream",
    "Tool",
]
