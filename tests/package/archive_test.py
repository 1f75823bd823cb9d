"""The archive, unpacked and moved, serves CMake and pkg-config."""

import os
import re

from consumer import (
    BUNDLE,
    CHECKOUT,
    KERNEL_COUNT,
    OPEN_BUNDLE,
    RIGHT_SCORES,
    ConsumerTest,
    files_in,
    main,
    needs,
    needs_cuda_header,
    run,
)


def without_listings(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text())


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", without_listings(page))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


class ArchiveTest(ConsumerTest):
    def test_it_has_the_public_headers_and_the_licence(self):
        folders = [CHECKOUT / part / "include" for part in ("runtime", "generator", "ir")]
        self.assertEqual(files_in(self.prefix / "include"), set().union(*map(files_in, folders)))
        self.assertEqual((self.prefix / "share/doc/ptxgen/LICENSE").read_text(), (CHECKOUT / "LICENSE").read_text())

    def test_it_has_the_manual_and_all_that_the_manual_links_to(self):
        pages = list((self.prefix / "share/doc/ptxgen").rglob("*.md"))
        self.assertLessEqual({"README.md", "specs.md", "dsl.md"}, {page.name for page in pages})
        for page in pages:
            prose = re.sub(r"`[^`]*`", "", without_listings(page))
            for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)", prose):
                linked = page.parent / file if file else page
                self.assertTrue(linked.exists(), f"{page.name} links to {file}")
                if anchor:
                    self.assertIn(anchor, anchors_of(linked), f"{page.name} links to {file}")

    def test_it_states_the_glibc_that_it_needs(self):
        versions = re.findall(
            r"GLIBC_([\d.]+)", run("readelf", "--version-info", self.tool, *self.libraries.rglob("*.so.1"))
        )
        newest = max(versions, key=lambda version: [int(part) for part in version.split(".")])
        self.assertIn(f"glibc {newest} or later", (self.prefix / "share/doc/ptxgen/REQUIREMENTS.txt").read_text())

    def test_the_simulated_driver_has_a_folder_to_itself(self):
        self.assertEqual(files_in(self.libraries, "libcuda*"), {"ptxgen/sim/libcuda.so.1"})

    def test_a_plug_in_exports_no_cxx_of_a_static_library(self):
        plug_in = self.folder / "plug_in.so"
        for name in ("libptxgen.a", "libptxgen_runtime.a"):
            whole = ("-Wl,--whole-archive", self.libraries / name, "-Wl,--no-whole-archive")
            run(os.environ["CXX"], "-shared", "-o", plug_in, *whole)
            symbols = run("nm", "--dynamic", "--defined-only", "--demangle", plug_in).splitlines()
            self.assertTrue(any(symbol.endswith(" T ptxgen_kernel_launch") for symbol in symbols), name)
            # The standard library insists on exporting its own templates.
            allowed = r"\w+ T ptxgen_\w+|\w+ [WVu] .*(std|__gnu_cxx)::.*"
            for symbol in symbols:
                self.assertRegex(symbol, f"^({allowed})$", name)
                self.assertNotRegex(symbol, r"fmt::|nlohmann::|ptxgen\w*::", name)

    def test_it_names_no_dependency_and_no_folder_of_the_build(self):
        for path in [*self.libraries.rglob("*.cmake"), *self.libraries.rglob("*.pc")]:
            self.assertNotRegex(path.read_text(), "(?i)fmt|nlohmann|cli11|xxhash", path.name)
            self.assertNotIn(str(CHECKOUT), path.read_text(), path.name)

    def test_the_package_has_the_version_of_the_program(self):
        version = run(self.tool, "--version").split()[-1]
        self.project.write_lists("C", f"find_package(ptxgen {version} EXACT REQUIRED)")
        self.configure()
        self.project.write_lists("C", "find_package(ptxgen 99 REQUIRED)")
        self.assert_refused('compatible with requested version "99"')

    @needs_cuda_header
    def test_the_example(self):
        self.configure()
        self.project.build()
        self.assertIn(RIGHT_SCORES, self.project.test())
        self.assert_uses_the_system_driver(self.project.binary / "scores")

    @needs_cuda_header
    def test_a_project_with_only_cxx(self):
        (self.project.source / "main.c").rename(self.project.source / "main.cpp")
        self.project.write_lists(
            "CXX",
            """
            find_package(ptxgen REQUIRED)
            ptxgen_add_kernels(kernels SPECS model.json)
            add_executable(scores main.cpp)
            target_link_libraries(scores PRIVATE kernels ptxgen::simulator)
            """,
        )
        self.configure()
        self.project.build()
        self.assert_scores_are_right()

    def test_a_project_with_only_c_opens_its_bundles_with_each_library(self):
        self.project.write_lists(
            "C",
            f"""
            find_package(ptxgen REQUIRED)
            ptxgen_add_kernels(kernels SPECS model.json TARGETS sm_75 sm_89 BUNDLES_ONLY)
            enable_testing()
            foreach(library runtime runtime_shared libptxgen libptxgen_shared)
              add_executable(${{library}} "{OPEN_BUNDLE}")
              target_link_libraries(${{library}} PRIVATE ptxgen::${{library}} kernels)
              add_test(NAME ${{library}} COMMAND ${{library}} $<TARGET_PROPERTY:kernels,PTXGEN_BUNDLES_DIR>/model)
            endforeach()
            """,
        )
        self.configure(PTXGEN_CUDA_INCLUDE_DIR=self.folder / "absent")
        self.project.build()
        self.assertIn("0 tests failed out of 4", self.project.test())
        bundle = {"model/manifest.json", "model/sm_75/scores.ptx", "model/sm_89/scores.ptx"}
        self.assertEqual(files_in(self.project.binary / "kernels_bundles"), bundle)

    def test_mistakes_in_the_call_are_named(self):
        for arguments, words in [
            ("model.json", "usage: ptxgen_add_kernels"),
            ("SPECS model.json other/model.json BUNDLES_ONLY", "two specs or programs of kernels are named 'model'"),
        ]:
            self.project.write_lists("C", f"find_package(ptxgen REQUIRED)\nptxgen_add_kernels(kernels {arguments})")
            self.assert_refused(words)


@needs("pkg-config")
class PkgConfigTest(ConsumerTest):
    def compile(self, *flags):
        run(os.environ["CC"], OPEN_BUNDLE, "-o", self.folder / "open_bundle", *self.query("--cflags"), *flags)
        return self.folder / "open_bundle"

    def test_the_shared_runtime(self):
        program = self.compile(*self.query("--libs"))
        self.assertEqual(run(program, BUNDLE, LD_LIBRARY_PATH=self.libraries), f"{KERNEL_COUNT}\n")

    def test_the_static_runtime(self):
        program = self.compile("-l:libptxgen_runtime.a", "-Wl,--as-needed", *self.query("--libs", "--static"))
        self.assertNotIn("libptxgen", run("readelf", "--dynamic", program))
        self.assertEqual(run(program, BUNDLE), f"{KERNEL_COUNT}\n")

    def test_the_library_with_the_generator(self):
        program = self.compile(*self.query("--libs", package="ptxgen"))
        self.assertIn("[libptxgen.so.1]", run("readelf", "--dynamic", program))
        self.assertEqual(run(program, BUNDLE, LD_LIBRARY_PATH=self.libraries), f"{KERNEL_COUNT}\n")

    def test_it_names_the_folder_of_the_simulated_driver(self):
        self.assertTrue(self.simulator.samefile(" ".join(self.query("--variable=simulatordir"))))


if __name__ == "__main__":
    main()
