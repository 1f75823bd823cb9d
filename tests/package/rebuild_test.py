"""ptxgen_add_kernels redoes only what a change calls for."""

import json
import os
import shutil

from consumer import ConsumerTest, Failed, files_in, main, needs, needs_cuda_header

LISTS = """
    find_package(ptxgen REQUIRED)
    ptxgen_add_kernels(kernels SPECS model.json "the sums.json" TARGETS ${targets})
    add_executable(scores main.c)
    target_link_libraries(scores PRIVATE kernels)
"""


@needs_cuda_header
class RebuildTest(ConsumerTest):
    def setUp(self):
        super().setUp()
        self.bundles = self.project.binary / "kernels_bundles"
        self.model = self.project.source / "model.json"
        self.sums = self.project.source / "the sums.json"
        self.log = self.folder / "calls"
        program = self.tool.rename(self.folder / "real_ptxgen")
        self.tool.write_text(
            f'#!/bin/sh\n[ ! -f "$2" ] || basename "$2" .json >> "{self.log}"\nexec "{program}" "$@"\n'
        )
        self.tool.chmod(0o755)
        self.project.write_lists("C", LISTS)

    def write_sums(self, *widths):
        kernel = {"op": "einsum", "equation": "ij->i", "dtype": "f32"}
        self.sums.write_text(
            json.dumps({"kernels": [kernel | {"name": f"sum{n}", "shapes": [[4, n]]} for n in widths]})
        )
        self.touch(self.sums)

    def touch(self, path):
        """The clock of files is coarse, so this waits until it has passed the last build."""
        built = max((file.stat().st_mtime_ns for file in self.project.binary.rglob("*")), default=0)
        while path.stat().st_mtime_ns <= built:
            path.touch()

    def object_times(self):
        return {path.name.removesuffix(".c.o"): path.stat().st_mtime_ns for path in self.project.binary.rglob("*.c.o")}

    def build(self):
        """The specs that ptxgen ran on, and the sources that were compiled."""
        self.log.write_text("")
        before = self.object_times()
        self.output = self.project.build()
        compiled = {name for name, time in self.object_times().items() if before.get(name) != time}
        return set(self.log.read_text().splitlines()), compiled

    def assert_builds(self, generated, compiled):
        """Builds twice, since the second build must always do nothing."""
        self.assertEqual(self.build(), (set(generated), set(compiled)), self.output)
        self.assertEqual(self.build(), (set(), set()), self.output)
        look_for_tuning_files = r"\[0/2\] Re-checking globbed directories\.\.\.\n"
        self.assertRegex(self.output, rf"\A({look_for_tuning_files}ninja: no work to do\.\n|(.* Built target .*\n)+)\Z")

    def check_rules(self, generator):
        self.write_sums(8)
        self.configure(generator, targets="sm_80")
        self.assert_builds(generated=["model", "the sums"], compiled=["model", "the_sums", "main"])

        with self.subTest("configuring again"):
            self.configure(generator)
            self.assertEqual(self.build(), (set(), set()))
        with self.subTest("a spec that is touched"):
            self.touch(self.model)
            self.assert_builds(generated=["model"], compiled=[])
        with self.subTest("a spec that gains a kernel"):
            self.write_sums(8, 16)
            self.assert_builds(generated=["the sums"], compiled=["the_sums"])
        with self.subTest("a spec that loses one"):
            self.write_sums(16)
            self.assert_builds(generated=["the sums"], compiled=["the_sums"])
        with self.subTest("a spec that is broken, then mended"):
            self.write_sums(-1)
            for _ in range(2):
                self.assertRaisesRegex(Failed, "the sums.json:", self.build)
            self.write_sums(16)
            self.assert_builds(generated=["the sums"], compiled=[])

        tuning = self.project.source / "the sums.tuning.json"
        with self.subTest("a tuning file that comes, changes and goes"):
            for _ in range(2):
                tuning.write_text('{"version": 1, "entries": []}')
                self.touch(tuning)
                self.assert_builds(generated=["the sums"], compiled=[])
            tuning.unlink()
            self.assert_builds(generated=["the sums"], compiled=[])

        outputs = files_in(self.bundles)
        for name, compiled in [
            ("model.c", ["model"]),
            ("model.h", ["model", "main"]),
            ("manifest.json", []),
            ("sm_80/scores.ptx", []),
        ]:
            with self.subTest(f"a deleted {name}"):
                (self.bundles / "model" / name).unlink()
                self.assert_builds(generated=["model"], compiled=compiled)
                self.assertEqual(files_in(self.bundles), outputs)
        with self.subTest("a deleted bundle"):
            shutil.rmtree(self.bundles / "the sums")
            self.assert_builds(generated=["the sums"], compiled=["the_sums"])

        with self.subTest("a new ptxgen that writes the same"):
            self.touch(self.tool)
            self.assert_builds(generated=["model", "the sums"], compiled=[])
        with self.subTest("a new ptxgen with an old time stamp"):
            self.tool.write_text(self.tool.read_text() + "# The next release.\n")
            os.utime(self.tool, (1e9, 1e9))
            self.configure(generator)
            self.assert_builds(generated=["model", "the sums"], compiled=[])
        with self.subTest("other targets"):
            self.configure(generator, targets="sm_75")
            self.assertEqual(self.build()[0], {"model", "the sums"})
            self.assertEqual(files_in(self.bundles, "*.ptx"), {"model/sm_75/scores.ptx", "the sums/sm_75/sum16.ptx"})
            self.assert_builds(generated=[], compiled=[])
        self.assert_scores_are_right()

        with self.subTest("cleaning"):
            self.project.build("--target", "clean")
            self.assertEqual(files_in(self.bundles), set())
            self.project.build()

    @needs("make")
    def test_specs_whose_names_meet_in_c(self):
        self.write_sums(8)
        shutil.copy(self.sums, self.project.source / "the_sums.json")
        self.project.write_lists("C", LISTS.replace("model.json", "model.json the_sums.json"))
        self.configure("Unix Makefiles", targets="sm_80")
        self.assertRaisesRegex(Failed, "would both define", self.build)

    @needs("ninja")
    def test_ninja(self):
        self.check_rules("Ninja")

    @needs("make")
    def test_make(self):
        self.check_rules("Unix Makefiles")


if __name__ == "__main__":
    main()
