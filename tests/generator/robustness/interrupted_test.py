"""Whatever befalls `generate`, at any call that changes a file, it leaves nothing that loads and is wrong, and harms no
file of the user's. $FAULTS names the library that is built from faults.c, and $PRINT_BUNDLE that program."""

import itertools
import os
import shutil
import signal
import subprocess
import unittest

from project import ProjectTest, files_in, quantize, spec_of

SPECS = {
    "old": spec_of(quantize("kept"), quantize("changed"), quantize("dropped")),
    "new": spec_of(quantize("kept"), quantize("changed", 64), quantize("added")),
    "rival": spec_of(quantize("changed", 96), targets=["sm_75", "sm_80"]),
}
USERS_FILES = {name: b"mine" for name in ("s/notes.txt", "s/sm_80/mine.ptx", "s/.ptxgen-1-2.tmp.bak", "other/s.c")}


def command(version):
    return ("generate", f"{version}/s.json", "-o", "out", "--emit", "c", "--depfile", "out/s/s.d")


def pair_in(files):
    return files.get("s/s.h"), files.get("s/s.c")


def with_fault(fault, at):
    # A sanitizer's library wants to be the first.
    sanitizer = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    settings = {"LD_PRELOAD": os.environ["FAULTS"], "ASAN_OPTIONS": sanitizer, "FAULT": fault, "FAULT_AT": str(at)}
    return os.environ | settings


class GenerateTest(ProjectTest):
    def setUp(self):
        super().setUp()
        self.clean, self.clean_bundle = {}, {}
        for version, text in SPECS.items():
            self.write(f"{version}/s.json", text)
            self.restore({})
            self.ptxgen(*command(version))
            self.clean[version], self.clean_bundle[version] = files_in(self.out), self.loaded()
            self.assertTrue(self.clean_bundle[version])

    def restore(self, files):
        shutil.rmtree(self.out, ignore_errors=True)
        for name, contents in files.items():
            self.write(f"out/{name}", contents)

    def loaded(self):
        """All that the runtime loads, or None if it refuses."""
        not_found, bad_bundle = 2, 3
        result = subprocess.run([os.environ["PRINT_BUNDLE"], self.out / "s"], capture_output=True, check=False)
        self.assertIn(result.returncode, (0, not_found, bad_bundle))
        return None if result.returncode else result.stdout


class Faults(GenerateTest):
    def each_fault(self, fault):
        """Yields the files before, the call that met the fault and the ended process, for every such call."""
        calls = set()
        for before in ({}, self.clean["old"] | USERS_FILES):
            for at in itertools.count(1):
                self.restore(before)
                process = self.start(*command("new"), env=with_fault(fault, at))
                first_line = process.stderr.readline()
                if not first_line.startswith("fault at"):
                    self.finish(process)
                    break
                calls.add(first_line.split()[-1])
                yield before, first_line.split()[-1], process
        self.assertLessEqual({"mkdir", "fopen", "fwrite", "fclose", "remove", "rename"}, calls)

    def assert_safe_and_mended_by_a_rerun(self, before):
        files = files_in(self.out)
        users = {name: before[name] for name in USERS_FILES if name in before}
        self.assertLessEqual(users.items(), files.items())
        self.assertIn(self.loaded(), (None, self.clean_bundle["old"], self.clean_bundle["new"]))
        if None not in pair_in(files):
            self.assertTrue(pair_in(files) in (pair_in(self.clean["old"]), pair_in(self.clean["new"])), "a mixed pair")
        # A build takes a new manifest to mean that all is done.
        if files.get("s/manifest.json") == self.clean["new"]["s/manifest.json"]:
            self.assertEqual(files, self.clean["new"] | users)
        self.ptxgen(*command("new"))
        self.assertEqual(files_in(self.out), self.clean["new"] | users)

    def test_a_kill(self):
        for before, _, process in self.each_fault("kill"):
            self.finish(process, -signal.SIGKILL)
            self.assert_safe_and_mended_by_a_rerun(before)

    def test_a_full_disk(self):
        for before, call, process in self.each_fault("full"):
            self.finish(process, 3)
            if call in ("mkdir", "fopen", "fwrite", "fclose"):
                self.assertEqual(files_in(self.out), before)
                self.assertEqual(self.out.exists(), bool(before))
            self.assert_safe_and_mended_by_a_rerun(before)

    def test_a_folder_that_turns_read_only(self):
        for before, _, process in self.each_fault("read-only"):
            self.finish(process, 3)
            self.assert_safe_and_mended_by_a_rerun(before)

    def test_a_read_only_folder_serves_while_it_is_up_to_date(self):
        self.restore(self.clean["old"])
        self.ptxgen(*command("old"), env=with_fault("read-only", 1))
        message = self.ptxgen(*command("new"), env=with_fault("read-only", 1), status=3)
        self.assertIn("changed.ptx: cannot write: Read-only file system", message)
        self.assertEqual(files_in(self.out), self.clean["old"])

    def test_a_second_run_at_any_moment_of_the_first(self):
        for before, _, first in self.each_fault("stop"):
            os.waitpid(first.pid, os.WUNTRACED)
            second = self.start(*command("rival"))
            second.stderr.readline()  # Until it waits or ends.
            first.send_signal(signal.SIGCONT)
            self.finish(first)
            self.finish(second)
            users = USERS_FILES if before else {}
            self.assertTrue(files_in(self.out) in (self.clean["new"] | users, self.clean["rival"] | users), "a mix")

    def test_a_second_run_that_waits_for_one_that_fails(self):
        self.restore({})
        first = self.start(*command("new")[:-1], "old/s.json/s.d", env=with_fault("stop", 3))
        os.waitpid(first.pid, os.WUNTRACED)
        second = self.start(*command("rival"))
        waited = second.stderr.readline()
        first.send_signal(signal.SIGCONT)
        self.finish(first, 2)
        self.finish(second)
        self.assertEqual(waited, "ptxgen: waiting for another run in out/s\n")
        self.assertEqual(files_in(self.out), self.clean["rival"])

    def test_a_second_run_that_comes_through_a_link(self):
        self.restore(self.clean["old"])
        (self.folder / "other").mkdir()
        (self.folder / "other/s").symlink_to(self.out / "s")
        first = self.start(*command("new"), env=with_fault("stop", 3))
        os.waitpid(first.pid, os.WUNTRACED)
        second = self.start("generate", "rival/s.json", "-o", "other")
        waited = second.stderr.readline()
        first.send_signal(signal.SIGCONT)
        self.finish(first)
        self.finish(second)
        self.assertIn("waiting for another run", waited)
        self.assertEqual(self.loaded(), self.clean_bundle["rival"])


class UsersFiles(GenerateTest):
    def assert_refused(self, words):
        before = files_in(self.folder)
        self.assertIn(words, self.ptxgen(*command("new"), status=2))
        self.assertEqual(files_in(self.folder), before)

    def test_ptx_with_the_name_of_a_new_kernel(self):
        self.restore(self.clean["old"] | {"s/sm_80/added.ptx": b"mine"})
        self.assert_refused("added.ptx: ptxgen did not write this file")

    def test_ptx_in_the_place_of_a_dropped_kernel(self):
        users = {"s/sm_80/dropped.ptx": b"mine"}
        self.restore(self.clean["old"] | users)
        self.assertIn("remove it by hand", self.ptxgen(*command("new")))
        self.assertEqual(files_in(self.out), self.clean["new"] | users)

    def test_a_listed_module_is_mended_however_damaged(self):
        self.restore(self.clean["new"] | {"s/sm_80/kept.ptx": b"\0" * 100})
        self.ptxgen(*command("new"))
        self.assertEqual(files_in(self.out), self.clean["new"])

    def test_another_tools_manifest_beside_its_own_ptx(self):
        self.restore(USERS_FILES | {"s/manifest.json": b"{}"})
        self.assert_refused("this is not a bundle's manifest")

    def test_a_link_or_a_pipe_in_the_place_of_an_output(self):
        notes = self.write("notes.txt", "mine")
        for name in ("manifest.json", "s.c", "sm_80/changed.ptx"):
            self.restore(self.clean["old"])
            path = self.out / "s" / name
            for make in (lambda path: path.symlink_to(notes), os.mkfifo):
                path.unlink()
                make(path)
                self.assert_refused("would be lost")

    def test_a_link_to_nothing(self):
        self.restore(self.clean["old"])
        (self.out / "s/sm_80/added.ptx").symlink_to(self.folder / "absent.ptx")
        self.assert_refused("added.ptx: ptxgen did not write this file")

    def test_a_source_in_the_place_of_the_depfile(self):
        for text in (b"void main() {}", b"out/s/manifest.json: s.json\n\tptxgen generate s.json -o out\n"):
            self.restore({"s/s.d": text})
            self.assert_refused("s.d, which ptxgen did not write")

    def test_two_bundles_that_a_link_joins(self):
        (self.out / "t").symlink_to("s")
        specs = ("new/s.json", self.write("t.json", SPECS["old"]))
        self.assertIn("would share the folder", self.ptxgen("generate", *specs, "-o", "out", status=2))
        shutil.rmtree(self.out / "s")
        self.assertIn("points to nothing", self.ptxgen("generate", *specs, "-o", "out", status=2))


if __name__ == "__main__":
    unittest.main()
