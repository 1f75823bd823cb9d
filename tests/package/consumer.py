"""What the package tests share: a temporary folder with the unpacked archive, and projects that are built in it."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
EXAMPLE = CHECKOUT / "docs/examples/cmake"
OPEN_BUNDLE = CHECKOUT / "tests/package/open_bundle.c"
BUNDLE = CHECKOUT / "generated/einsum"
KERNEL_COUNT = len(json.loads((BUNDLE / "manifest.json").read_text())["kernels"])
CMAKE = Path(os.environ["PTXGEN_CMAKE"])
CTEST = CMAKE.with_name("ctest")
CUDA_INCLUDE = Path(os.environ["PTXGEN_CUDA_INCLUDE_DIR"])
RIGHT_SCORES = "all 100 scores are right\n"

# The first would hide a wrong RPATH, and the others would change what a test builds.
for variable in ("LIBRARY_PATH", "MAKEFLAGS", "CMAKE_BUILD_TYPE", "CMAKE_EXPORT_COMPILE_COMMANDS", "DESTDIR"):
    os.environ.pop(variable, None)

needs_cuda_header = unittest.skipUnless((CUDA_INCLUDE / "cuda.h").exists(), "needs cuda.h")


def needs(program):
    return unittest.skipUnless(shutil.which(program), f"needs {program}")


class Failed(AssertionError):
    """A command failed. Its output is on one line in `words`, since CMake wraps its messages."""

    def __init__(self, command, output):
        super().__init__(f"{' '.join(command)}\n{output}")
        self.words = " ".join(output.split())


def run(*command, **variables):
    command = [str(word) for word in command]
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    result = subprocess.run(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode != 0:
        raise Failed(command, result.stdout)
    return result.stdout


def files_in(folder, pattern="*"):
    return {str(path.relative_to(folder)) for path in folder.rglob(pattern) if path.is_file()}


class Project:
    """A copy of an example, whose CMakeLists.txt a test may replace."""

    def __init__(self, folder, example=EXAMPLE):
        self.source = shutil.copytree(example, folder)
        self.binary = folder / "build"

    def write_lists(self, languages, body):
        head = f"cmake_minimum_required(VERSION 3.25)\nproject(consumer LANGUAGES {languages})\n"
        (self.source / "CMakeLists.txt").write_text(head + body)

    def configure(self, generator=None, **settings):
        generator = generator or ("Ninja" if shutil.which("ninja") else "Unix Makefiles")
        settings = {"PTXGEN_CUDA_INCLUDE_DIR": CUDA_INCLUDE} | settings
        options = [f"-D{name}={value}" for name, value in settings.items()]
        return run(CMAKE, "-S", self.source, "-B", self.binary, "-G", generator, *options)

    def build(self, *options):
        return run(CMAKE, "--build", self.binary, "--parallel", 2, *options)

    def test(self):
        return run(CTEST, "--test-dir", self.binary, "--no-tests=error", "--verbose")


class ConsumerTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp(prefix="ptxgen-")).resolve()
        self.addCleanup(shutil.rmtree, self.folder)
        run("tar", "-xf", os.environ["PTXGEN_ARCHIVE"], "-C", self.folder)
        self.prefix = (self.folder / "ptxgen").rename(self.folder / "moved archive")
        self.tool = self.prefix / "bin/ptxgen"
        self.libraries = next(self.prefix.rglob("libptxgen_runtime.a")).parent
        self.simulator = self.libraries / "ptxgen/sim"
        self.project = Project(self.folder / "my project")

    def configure(self, generator=None, **settings):
        return self.project.configure(generator, CMAKE_PREFIX_PATH=self.prefix, **settings)

    def query(self, *options, package="ptxgen_runtime"):
        return shlex.split(run("pkg-config", *options, package, PKG_CONFIG_PATH=self.libraries / "pkgconfig"))

    def assert_refused(self, words, **settings):
        with self.assertRaises(Failed) as caught:
            self.configure(**settings)
        self.assertIn(words, caught.exception.words)

    def assert_uses_the_system_driver(self, program):
        dynamic = run("readelf", "--dynamic", program)
        self.assertIn("[libcuda.so.1]", dynamic)
        self.assertNotRegex(dynamic, "RPATH|RUNPATH|stub")

    def assert_scores_are_right(self):
        program = self.project.binary / "scores"
        self.assert_uses_the_system_driver(program)
        self.assertEqual(run(program, LD_LIBRARY_PATH=self.simulator), RIGHT_SCORES)


def main():
    """CTest reports a program as skipped if any of its tests was, and the others passed."""
    result = unittest.main(exit=False, verbosity=2).result
    sys.exit(1 if not result.wasSuccessful() else 77 if result.skipped else 0)
