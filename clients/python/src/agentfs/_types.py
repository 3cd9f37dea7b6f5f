"""The daemon's answers. A dictionary may have further fields, which the OpenAPI document lists."""

from dataclasses import dataclass
from typing import Any, Literal, TypedDict


class Tool(TypedDict):
    name: str
    description: str
    input_schema: dict[str, Any]
    read_only: bool


class Change(TypedDict):
    path: str
    kind: Literal["added", "modified", "deleted", "renamed"]
    type: Literal["file", "dir", "symlink", "other"]
    ignored: bool
    sensitive: bool
    conflict: bool


class Status(TypedDict):
    workspace: str
    overlay: str
    revision: str
    changes: list[Change]


class Note(TypedDict):
    path: str
    why: str


class Checkpoint(TypedDict):
    id: int
    label: str
    automatic: bool
    time: str


class Result(TypedDict):
    changes: list[Change]
    held: list[Change]


class _Stamped(TypedDict):
    time: str
    kind: str


class Event(_Stamped, total=False):
    op: str
    path: str
    detail: str
    exit_code: int


@dataclass(frozen=True)
class Diff:
    patch: bytes
    revision: str
    files: list[str]
    omitted: list[Note]


@dataclass(frozen=True)
class Output:
    """A piece of what a command prints."""

    stdout: bytes
    stderr: bytes


@dataclass(frozen=True)
class ExecResult:
    """How a command ended. `stdout` and `stderr` show bytes that are not UTF-8 as U+FFFD, and `raw` has them."""

    exit_code: int
    stdout: str
    stderr: str
    raw: Output
    timed_out: bool
    truncated: bool
