"""Fix a failing test in an overlay, and hand the fix over as a branch.

Run it with an empty folder, in which it makes a small repository: python3 fix_test.py DIR
"""

import subprocess
import sys
from pathlib import Path

from agentfs import Overlay

TEST = "python3 -B -m unittest"


def make_project(folder: Path) -> None:
    (folder / "cart.py").write_text("def total(prices):\n    return sum(prices[1:])\n")
    (folder / "test_cart.py").write_text(
        "import unittest\nimport cart\n\n\nclass Cart(unittest.TestCase):\n"
        "    def test_total(self):\n        self.assertEqual(cart.total([2, 3]), 5)\n"
    )
    subprocess.run("git init -qb main && git add . && git commit -qm Start", shell=True, cwd=folder, check=True)


def fix(folder: Path) -> None:
    with Overlay(folder, "fix-total", sandbox=["--net", "none"]) as overlay:
        print(overlay.exec(TEST).stderr)

        # A model would choose these calls, from overlay.tools() and the failure above.
        match = overlay.tool("grep", pattern="def total")["matches"][0]
        overlay.tool("update_file", file_path=match["file"], old_string="prices[1:]", new_string="prices")

        if overlay.exec(TEST, timeout=60, on_output=lambda output: sys.stderr.buffer.write(output.stderr)).exit_code:
            sys.exit("the test still fails")
        diff = overlay.diff()
        print(diff.patch.decode())
        overlay.commit(branch="fix-total", message="Count the first price too", expect=diff.revision)
        print("The fix is on the branch fix-total.")


if __name__ == "__main__":
    if len(sys.argv) != 2 or not Path(sys.argv[1]).is_dir() or any(Path(sys.argv[1]).iterdir()):
        sys.exit(__doc__)
    make_project(Path(sys.argv[1]))
    fix(Path(sys.argv[1]))
