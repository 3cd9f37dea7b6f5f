"""What an agent, and what an owner, can ask of an overlay."""

import base64
import contextlib
import json
import os
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, cast
from urllib.parse import quote, urlencode

from ._serve import Serving
from ._transport import AgentfsError, Answer, Body, Stream
from ._types import Checkpoint, Diff, Event, ExecResult, Output, Result, Status, Tool

StrPath = str | os.PathLike[str]


def _given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _file_route(path: StrPath) -> str:
    return "/v1/files/" + quote(os.fsencode(path))


def _raw(answer: Mapping[str, Any], name: str) -> bytes:
    exact = answer.get(name + "_base64")
    return base64.b64decode(exact) if exact else str(answer.get(name, "")).encode()


def _list(paths: Sequence[str] | None) -> list[str] | None:
    """An empty list would mean everything to the daemon."""
    if paths is None:
        return None
    listed = [paths] if isinstance(paths, str) and paths else list(paths)  # an iterator is true even if it is empty
    if not listed:
        raise AgentfsError("invalid", "paths is empty", "leave it out to mean everything")
    return listed


class Client:
    """A client of an agent socket, such as $AGENTFS_SOCKET or what `agentfs serve` prints. Threads may share it."""

    def __init__(self, socket: StrPath) -> None:
        self.socket = os.fspath(socket)

    def _send(self, method: str, route: str, body: Body = None) -> Answer:
        return Answer(self.socket, method, route, body)

    def call(self, method: str, route: str, body: Mapping[str, Any] | None = None) -> Any:
        """Call any route that answers with one JSON object."""
        return self._json(method, route, None if body is None else json.dumps(body).encode())

    def _json(self, method: str, route: str, body: Body) -> Any:
        with contextlib.closing(self._send(method, route, body)) as answer:
            return json.loads(answer.read())

    def tools(self) -> list[Tool]:
        """Describe the tools, with the JSON Schemas that a model needs."""
        return cast(list[Tool], self.call("GET", "/v1/tools")["tools"])

    def tool(self, name: str, /, **arguments: Any) -> dict[str, Any]:
        """Call a tool. Its failure is a result too, with "success" false, to be shown to the model."""
        return cast(dict[str, Any], self.call("POST", "/v1/tools/" + quote(name, safe=""), arguments))

    def read(self, path: StrPath) -> bytes:
        """Return a file's bytes."""
        return b"".join(self.read_stream(path))

    def read_stream(self, path: StrPath) -> Stream[bytes]:
        """Return a file's bytes, piece by piece."""
        answer = self._send("GET", _file_route(path))
        return Stream(answer, answer.chunks())

    def write(self, path: StrPath, content: str | bytes | Iterable[bytes], *, mode: int | None = None) -> None:
        """Make or replace a file, whole or not at all. The content may be an open binary file."""
        query = "" if mode is None else f"?mode={mode:03o}"
        self._json("PUT", _file_route(path) + query, content.encode() if isinstance(content, str) else content)

    def exec(
        self,
        command: str | Sequence[str],
        *,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
        stdin: str | bytes = b"",
        timeout: float | None = None,
        on_output: Callable[[Output], object] | None = None,
    ) -> ExecResult:
        """Run a shell command, or a list of words, in the sandbox. The timeout is in seconds.

        `on_output` gets all the output as it comes, and the result then has none. If it raises, the command is ended.
        """
        request = _given(cwd=cwd, env=env and dict(env), timeout_seconds=timeout)
        request.update({"command": command} if isinstance(command, str) else {"argv": list(command)})
        request["stdin_base64"] = base64.b64encode(stdin.encode() if isinstance(stdin, str) else stdin).decode()
        route = "/v1/exec?stream" if on_output else "/v1/exec"
        with contextlib.closing(self._send("POST", route, json.dumps(request).encode())) as answer:
            for line in answer.lines():
                output = Output(_raw(line, "stdout"), _raw(line, "stderr"))
                if on_output and (output.stdout or output.stderr):
                    on_output(output)
                if "exit_code" in line:
                    return ExecResult(
                        line["exit_code"], line["stdout"], line["stderr"], output, line["timed_out"], line["truncated"]
                    )
        raise AgentfsError("failed", "the daemon stopped before the command had ended")

    def status(self) -> Status:
        """List the changes."""
        return cast(Status, self.call("GET", "/v1/status"))

    def diff(self, paths: Sequence[str] | None = None, *, since: str | int | None = None) -> Diff:
        """Return the changes, or those since a checkpoint, as a patch that `git apply` takes."""
        query = urlencode(_given(path=_list(paths), since=since), doseq=True, errors="surrogateescape")
        with contextlib.closing(self._send("GET", "/v1/diff?stream&binary&" + query)) as answer:
            head, _, patch = answer.read().partition(b"\n")
        about = json.loads(head)
        return Diff(patch, about["revision"], [file["path"] for file in about["files"]], about["omitted"])

    def checkpoint(self, label: str = "") -> Checkpoint:
        """Save the overlay's state."""
        return cast(Checkpoint, self.call("POST", "/v1/checkpoints", {"label": label}))

    def checkpoints(self) -> list[Checkpoint]:
        """List the saved states, oldest first."""
        return cast(list[Checkpoint], self.call("GET", "/v1/checkpoints")["checkpoints"])

    def restore(self, checkpoint: str | int) -> Checkpoint:
        """Go back to a checkpoint, by label or id. Return a checkpoint of the state before."""
        return cast(Checkpoint, self.call("POST", "/v1/restore", {"checkpoint": str(checkpoint)})["saved"])


class Overlay(Client):
    """The owner's client. It starts the daemon whenever none runs, and the sandbox at the first `exec`."""

    def __init__(
        self,
        workspace: StrPath = ".",
        name: str = "default",
        *,
        flags: Sequence[str] = (),
        sandbox: Sequence[str] = (),
        binary: StrPath = "agentfs",
        env: Mapping[str, str] | None = None,
    ) -> None:
        """Open an overlay, and make it on first use.

        `flags` are those of every command, such as ["--blacklist", "data/"]. `sandbox` has those of `agentfs run`,
        such as ["--net", "none"]. `env` takes the place of this process's environment.
        """
        self.workspace, self.name = os.path.abspath(workspace), name
        self._flags, self._sandbox, self._binary, self._env = flags, sandbox, os.fspath(binary), env
        self._lock = threading.Lock()  # guards _commands
        self._commands: Serving | None = None
        super().__init__(self._start())

    def _serve(self, *flags: str) -> Serving:
        return Serving([self._binary, "-C", self.workspace, "-n", self.name, *self._flags], flags, self._env)

    def _start(self) -> str:
        with contextlib.closing(self._serve()) as serving:
            return serving.owner_socket

    def _command_socket(self, gone: str = "") -> str:
        with self._lock:
            if self._commands and self._commands.agent_socket == gone:
                self._commands.close()
                self._commands = None
            self._commands = self._commands or self._serve("--exec", *self._sandbox)
            return self._commands.agent_socket

    def _send(self, method: str, route: str, body: Body = None) -> Answer:
        # Commands go to a socket of their own, which holds the sandbox to the flags that were asked for.
        is_command = route.startswith(("/v1/exec", "/v1/commands", "/v1/tools/run_command"))
        socket = self._command_socket() if is_command else self.socket
        try:
            return Answer(socket, method, route, body)
        except AgentfsError as error:
            can_resend = body is None or isinstance(body, bytes)
            if error.code != "no_daemon" and not (error.code == "stopping" and can_resend):
                raise
        return Answer(self._command_socket(gone=socket) if is_command else self._start(), method, route, body)

    def fork(self, name: str) -> "Overlay":
        """Copy the overlay under a new name, and open the copy."""
        self.call("POST", "/v1/fork", {"name": name})
        return Overlay(
            self.workspace, name, flags=self._flags, sandbox=self._sandbox, binary=self._binary, env=self._env
        )

    def commit(
        self,
        paths: Sequence[str] | None = None,
        *,
        branch: str | None = None,
        message: str | None = None,
        expect: str | None = None,
        prefer: Literal["overlay", "workspace"] | None = None,
        dry_run: bool = False,
    ) -> Result:
        """Land the changes in the workspace, or on a new git branch. `expect` is the revision that was reviewed."""
        request = _given(paths=_list(paths), branch=branch, message=message, expect=expect, prefer=prefer)
        return cast(Result, self.call("POST", "/v1/commit", {**request, "dry_run": dry_run}))

    def discard(self, paths: Sequence[str] | None = None) -> Result:
        """Drop the changes, after a checkpoint."""
        return cast(Result, self.call("POST", "/v1/discard", _given(paths=_list(paths))))

    def events(self) -> Stream[Event]:
        """Return the log's events from now on."""
        answer = self._send("GET", "/v1/events")
        return Stream(answer, answer.lines())

    def close(self) -> None:
        """End this client's commands. The changes stay, and the daemon exits once it is idle."""
        with self._lock:
            if self._commands:
                self._commands.close()
            self._commands = None

    def __enter__(self) -> "Overlay":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
