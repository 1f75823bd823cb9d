"""The runtime builds with no other part of ptxgen, in a project that enables only C, and installs when asked."""

import shutil

from consumer import (
    BUNDLE,
    CHECKOUT,
    CMAKE,
    KERNEL_COUNT,
    OPEN_BUNDLE,
    ConsumerTest,
    Project,
    files_in,
    main,
    run,
)

PROGRAMS = f"""
    foreach(library runtime runtime_shared)
      add_executable(${{library}} "{OPEN_BUNDLE}")
      target_link_libraries(${{library}} PRIVATE ptxgen::${{library}})
    endforeach()
"""


class RuntimeAloneTest(ConsumerTest):
    def assert_opens_a_bundle(self, project):
        project.build()
        for program in ("runtime", "runtime_shared"):
            self.assertEqual(run(project.binary / program, BUNDLE), f"{KERNEL_COUNT}\n")

    def test_it_builds_and_installs(self):
        source = self.project.source / "ptxgen"
        for folder in ("runtime", "generator/cmake"):
            shutil.copytree(CHECKOUT / folder, source / folder)
        for file in ("CMakeLists.txt", "LICENSE"):
            shutil.copy(CHECKOUT / file, source)
        self.project.write_lists("C", "add_subdirectory(ptxgen)" + PROGRAMS)
        absent = {f"CMAKE_DISABLE_FIND_PACKAGE_{name}": "ON" for name in ("CLI11", "doctest")}
        self.project.configure(
            PTXGEN_GENERATOR="OFF", PTXGEN_INSTALL="ON", CMAKE_CXX_VISIBILITY_PRESET="hidden", **absent
        )
        self.assert_opens_a_bundle(self.project)

        prefix = self.folder / "only the runtime"
        run(CMAKE, "--install", self.project.binary, "--prefix", prefix)
        self.assertEqual(files_in(prefix, "*.h*"), {"include/ptxgen.h", "include/ptxgen.hpp"})
        user = Project(self.folder / "user")
        user.write_lists("C", "find_package(ptxgen REQUIRED)" + PROGRAMS)
        user.configure(CMAKE_PREFIX_PATH=prefix)
        self.assert_opens_a_bundle(user)


if __name__ == "__main__":
    main()
