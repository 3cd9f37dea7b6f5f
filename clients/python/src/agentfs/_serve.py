"""Starting the daemon, which is the business of the agentfs binary."""

import json
import subprocess
import tempfile
import warnings
from collections.abc import Mapping, Sequence

from ._transport import AgentfsError, parse


class Serving:
    """A running `agentfs serve`. It ends with its stdin, and so at the latest with this process."""

    def __init__(self, command: Sequence[str], flags: Sequence[str], env: Mapping[str, str] | None) -> None:
        argv = [*command, "serve", "--json", "--until-eof", *flags]
        with tempfile.TemporaryFile() as stderr:
            try:
                self._process = subprocess.Popen(
                    argv, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=stderr, start_new_session=True
                )
            except OSError as cause:
                hint = "install agentfs and put it on PATH, or give its path as binary"
                raise AgentfsError("no_daemon", f"cannot run {argv[0]}: {cause}", hint) from cause
            assert self._process.stdout is not None
            line = self._process.stdout.readline()
            try:
                answer = parse(line)
            except json.JSONDecodeError:
                self.close()
                stderr.seek(0)
                raise AgentfsError("failed", stderr.read().decode(errors="replace").strip()) from None
            except AgentfsError:
                self.close()
                raise
        for warning in answer.get("warnings", []):
            warnings.warn(warning, stacklevel=2)
        self.agent_socket: str = answer["agent_socket"]
        self.owner_socket: str = answer["socket"]

    def close(self) -> None:
        if self._process.returncode is None:
            self._process.communicate()
