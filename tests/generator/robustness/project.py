"""A scratch folder in which to run the program named by $PTXGEN."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

PTXGEN = Path(os.environ["PTXGEN"]).resolve()


def quantize(name, k=32):
    """The kernel that is quickest to emit."""
    return {"name": name, "op": "quantize", "m": 1, "k": k, "input": "f32", "output": "q8_1"}


def spec_of(*kernels, targets=("sm_80",)):
    return json.dumps({"targets": targets, "kernels": kernels})


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


class ProjectTest(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory(prefix="ptxgen test-")
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.out = self.folder / "out"

    def write(self, name, contents):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return path

    def start(self, *arguments, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8", "errors": "surrogateescape"}
        return subprocess.Popen([PTXGEN, *arguments], cwd=self.folder, **pipes, **options)

    def finish(self, process, status=0):
        """Gives all that it printed."""
        try:
            printed = "".join(process.communicate(timeout=120))
        finally:
            process.kill()
        self.assertEqual(process.returncode, status, printed)
        return printed

    def ptxgen(self, *arguments, status=0, **options):
        return self.finish(self.start(*arguments, **options), status)
