"""Tests against the agentfs on PATH, each in a scratch folder with a scratch home."""

import os
import subprocess
import sys
import tempfile
import threading
import unittest
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import agentfs
from agentfs import AgentfsError, Client, Output, Overlay


class ClientTest(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory(dir="/var/tmp")
        self.addCleanup(scratch.cleanup)
        self.workspace, home = Path(scratch.name, "ws"), Path(scratch.name, "home")
        self.workspace.mkdir()
        home.mkdir()
        (home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")
        self.env = {"PATH": os.environ["PATH"], "HOME": str(home), "AGENTFS_STATE_DIR": scratch.name + "/state"}

    def run_program(self, *argv: str) -> str:
        return subprocess.check_output(argv, cwd=self.workspace, env=self.env, text=True, timeout=120)

    def stop_later(self, name: str) -> None:
        self.addCleanup(self.run_program, "agentfs", "-n", name, "stop", "--force")

    def open(self, *flags: str) -> Overlay:
        overlay = Overlay(self.workspace, env=self.env, flags=flags, sandbox=["--net", "none"])
        self.stop_later("default")
        self.addCleanup(overlay.close)
        return overlay

    @contextmanager
    def refused(self, code: str) -> Iterator[None]:
        with self.assertRaises(AgentfsError) as caught:
            yield
        self.assertEqual(caught.exception.code, code)

    def test_tools_and_files(self) -> None:
        overlay = self.open("--blacklist", "private/")
        self.assertIn("grep", [tool["name"] for tool in overlay.tools()])
        self.assertEqual(overlay.tool("read_file", file_path="none")["code"], "not_found")
        name, content = os.fsdecode(b"d/a b?#%\xe9"), os.urandom(20_000_000)
        overlay.write(name, iter([content[:5], content[5:]]), mode=0o755)
        self.assertTrue(overlay.read(name) == content)
        with self.refused("not_found"):
            overlay.read("none")
        with self.refused("denied"):
            overlay.write("private/a", "text")
        with self.refused("invalid"):
            overlay.write("a", content, mode=0o4755)
        self.assertEqual(os.listdir(self.workspace), [])

    def test_history(self) -> None:
        overlay = self.open()
        overlay.write("a", b"caf\xe9\n")
        saved = overlay.checkpoint("one")
        overlay.write("b", "two\n")
        self.assertIn(b"+caf\xe9\n", overlay.diff().patch)
        self.assertEqual(overlay.diff(since="one").files, ["b"])
        fork = overlay.fork("other")
        self.stop_later("other")
        overlay.restore(saved["id"])
        self.assertIn(saved, overlay.checkpoints())
        self.assertEqual([change["path"] for change in fork.status()["changes"]], ["a", "b"])
        with self.refused("invalid"):
            overlay.commit([])
        with self.refused("invalid"):
            overlay.discard(filter(None, [""]))  # type: ignore[arg-type]
        overlay.commit()
        self.assertEqual(os.listdir(self.workspace), ["a"])
        (self.workspace / "b").write_text("mine\n")
        with self.refused("conflict"):
            fork.commit()
        self.assertEqual([change["path"] for change in fork.discard(["b"])["changes"]], ["b"])

    def test_exec(self) -> None:
        overlay = self.open()
        result = overlay.exec('cat; echo "$A" >&2; touch made; exit 3', stdin=b"\xff", env={"A": "é"})
        self.assertEqual((result.exit_code, result.raw.stdout, result.stderr), (3, b"\xff", "é\n"))
        self.assertTrue(overlay.exec(["sleep", "60"], timeout=0.1).timed_out)
        seen: list[bytes] = []

        def release(output: Output) -> None:
            seen.append(output.stdout)
            overlay.write("go", "")

        overlay.exec("echo 1; until [ -e go ]; do sleep 0.01; done; echo 2", on_output=release, timeout=30)
        self.assertEqual(seen, [b"1\n", b"2\n"])
        self.assertEqual(os.listdir(self.workspace), [])

    def test_it_outlasts_a_stop(self) -> None:
        overlay = self.open()
        overlay.exec("echo kept > a")
        self.run_program("agentfs", "stop", "--force")
        self.assertEqual(overlay.read("a"), b"kept\n")
        self.assertEqual(overlay.exec("cat a").stdout, "kept\n")

    def test_events(self) -> None:
        overlay = self.open()
        with overlay.events() as events:
            overlay.tool("write_file", file_path="a", content="")
            self.assertEqual(next(event for event in events if event["kind"] == "tool").get("path"), "a")
            threading.Timer(0.05, events.close).start()
            self.assertNotIn("commit", [event["kind"] for event in events])

    def test_an_agent_cannot_commit(self) -> None:
        agent = Client(self.open().call("GET", "/v1/info")["agent_socket"])
        agent.write("a", "text")
        with self.refused("denied"):
            agent.call("POST", "/v1/commit")

    def test_failures_to_open(self) -> None:
        with self.refused("no_daemon"):
            Overlay(self.workspace, env=self.env, binary=self.workspace / "none")
        with self.refused("invalid"):
            Overlay(self.workspace, "no/name", env=self.env)

    def test_the_example(self) -> None:
        self.stop_later("fix-total")
        self.env["PYTHONPATH"] = str(Path(agentfs.__file__).parent.parent)
        self.run_program(sys.executable, str(Path(__file__).parent.parent / "examples/fix_test.py"), ".")
        self.assertIn("sum(prices)", self.run_program("git", "show", "fix-total:cart.py"))
        self.assertEqual(self.run_program("git", "status", "--porcelain"), "")
