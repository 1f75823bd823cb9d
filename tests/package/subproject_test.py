"""As a subproject, ptxgen leaves its parent as it was. Nothing here compiles ptxgen's own sources."""

import re

from consumer import CHECKOUT, CMAKE, CTEST, ConsumerTest, files_in, main, needs_cuda_header, run

SUBPROJECT = f'add_subdirectory("{CHECKOUT}" ptxgen)\n'
KERNELS = """
    ptxgen_add_kernels(kernels SPECS model.json)
    add_executable(scores main.c)
    target_link_libraries(scores PRIVATE kernels)
"""


class SubprojectTest(ConsumerTest):
    def cache(self):
        entries = re.findall(r"^(\w+):\w+=(.*)$", (self.project.binary / "CMakeCache.txt").read_text(), re.MULTILINE)
        return {name: value for name, value in entries if name != "CMAKE_NUMBER_OF_MAKEFILES"}

    def test_it_has_the_targets_of_the_package(self):
        names = re.findall(r"add_\w+\((ptxgen::\w+)", (self.libraries / "cmake/ptxgen/targets.cmake").read_text())
        self.assertIn("ptxgen::runtime", names)
        uses = "".join(f"get_target_property(type {name} TYPE)\n" for name in names)
        self.project.write_lists("C", SUBPROJECT + uses)
        self.configure()

    def test_it_changes_no_setting_of_the_parent(self):
        parent = "enable_testing()\nadd_library(parent STATIC parent.cpp)\n"
        (self.project.source / "parent.cpp").touch()
        self.project.write_lists("C CXX", parent)
        self.configure()
        before = self.cache()

        self.project.write_lists("C CXX", SUBPROJECT + parent)
        self.configure(CMAKE_DISABLE_FIND_PACKAGE_doctest="ON")
        changed = {name for name, value in self.cache().items() if before.get(name) != value}
        own = r"(?i)ptxgen_.*|(fmt|nlohmann_json|CLI11)_DIR|FIND_PACKAGE_MESSAGE_.*|CMAKE_HAVE_.*|.*_doctest"
        self.assertEqual({name for name in changed if not re.fullmatch(own, name)}, set())

        commands = run(CMAKE, "--build", self.project.binary, "--verbose")
        self.assertNotRegex(commands, "-std=|-W[a-z]|-fPIC|-ffp-contract")
        self.assertEqual(files_in(self.project.binary, "*.o"), {"CMakeFiles/parent.dir/parent.cpp.o"})
        self.assertEqual(files_in(self.project.binary, "compile_commands.json"), set())
        self.assertEqual(files_in(self.project.binary, "CPack*"), set())
        self.assertIn("Total Tests: 0", run(CTEST, "--test-dir", self.project.binary, "--show-only"))
        run(CMAKE, "--install", self.project.binary, "--prefix", self.folder / "installed")
        self.assertFalse((self.folder / "installed").exists())

    def test_the_simulated_driver_stays_apart_from_the_libraries_of_the_parent(self):
        report = 'file(GENERATE OUTPUT paths CONTENT "${PTXGEN_SIMULATOR_DIR}\\n$<TARGET_FILE:ptxgen_sim_libcuda>")'
        self.project.write_lists("C", SUBPROJECT + report)
        self.configure(CMAKE_BUILD_TYPE="Debug", CMAKE_DEBUG_POSTFIX="d", CMAKE_LIBRARY_OUTPUT_DIRECTORY_DEBUG="lib")
        folder = self.project.binary / "ptxgen/sim"
        self.assertEqual((self.project.binary / "paths").read_text(), f"{folder}\n{folder}/libcuda.so.1")

    def test_it_takes_the_libraries_that_the_parent_has(self):
        own = {"fmt": "fmt-header-only", "nlohmann_json": "nlohmann_json", "CLI11": "CLI11"}
        targets = "".join(f"add_library({package}::{name} INTERFACE IMPORTED)\n" for package, name in own.items())
        self.project.write_lists("C", targets + SUBPROJECT)
        self.configure(**{f"CMAKE_DISABLE_FIND_PACKAGE_{package}": "ON" for package in own})

    @needs_cuda_header
    def test_with_a_host_tool_it_compiles_nothing_of_its_own(self):
        self.project.write_lists("C", SUBPROJECT + KERNELS)
        self.configure(PTXGEN_HOST_TOOL=self.tool)
        self.project.build()
        self.assertEqual(files_in(self.project.binary, "*.cpp.o"), set())
        self.assert_scores_are_right()

    def test_without_its_generator_it_asks_for_a_host_tool(self):
        self.project.write_lists("C", SUBPROJECT + KERNELS)
        self.assert_refused("(PTXGEN_GENERATOR is off). Pass -DPTXGEN_HOST_TOOL=", PTXGEN_GENERATOR="OFF")


if __name__ == "__main__":
    main()
