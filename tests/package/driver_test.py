"""ptxgen_add_kernels with less than a toolkit, and in cross builds."""

import shutil

from consumer import CUDA_INCLUDE, ConsumerTest, main, needs, needs_cuda_header, run

CROSS = {"CMAKE_SYSTEM_NAME": "Linux", "CMAKE_SYSTEM_PROCESSOR": "aarch64"}


class HeaderTest(ConsumerTest):
    def setUp(self):
        super().setUp()
        self.include = self.folder / "cuda headers/include"
        self.include.mkdir(parents=True)

    def test_without_one_the_error_gives_the_remedy(self):
        self.assert_refused("pass -DPTXGEN_CUDA_INCLUDE_DIR=", PTXGEN_CUDA_INCLUDE_DIR=self.include)

    def test_an_old_one_is_refused(self):
        (self.include / "cuda.h").write_text("#define CUDA_VERSION 11080\n")
        self.assert_refused("cuda.h is older", PTXGEN_CUDA_INCLUDE_DIR=self.include)

    @needs_cuda_header
    def test_it_serves_without_the_stub_of_a_toolkit(self):
        shutil.copy(CUDA_INCLUDE / "cuda.h", self.include)
        self.configure(PTXGEN_CUDA_INCLUDE_DIR=self.include, CMAKE_C_VISIBILITY_PRESET="hidden")
        self.project.build()
        self.assert_scores_are_right()


class CrossBuildTest(ConsumerTest):
    def test_it_asks_for_a_host_tool(self):
        self.assert_refused("cannot run its own ptxgen. Pass -DPTXGEN_HOST_TOOL=", **CROSS)

    def test_a_host_tool_must_exist(self):
        self.assert_refused("is not the full path of a program", PTXGEN_HOST_TOOL=self.folder / "absent", **CROSS)

    @needs_cuda_header
    @needs("aarch64-linux-gnu-gcc")
    def test_it_runs_the_host_tool(self):
        host_tool = shutil.copy(self.tool, self.folder / "host ptxgen")
        self.tool.write_text("a program for another machine")
        self.configure(PTXGEN_HOST_TOOL=host_tool, CMAKE_C_COMPILER="aarch64-linux-gnu-gcc", **CROSS)
        self.project.build()
        self.assertIn("AArch64", run("readelf", "--file-header", self.project.binary / "scores"))
        self.assert_uses_the_system_driver(self.project.binary / "scores")


if __name__ == "__main__":
    main()
