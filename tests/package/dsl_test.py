"""The tutorial builds against the archive alone, from the archive's own copy of it."""

import os

from consumer import ConsumerTest, Failed, Project, files_in, main, needs, needs_cuda_header, run


class DslTest(ConsumerTest):
    def setUp(self):
        super().setUp()
        self.project = Project(self.folder / "my kernel", self.prefix / "share/doc/ptxgen/docs/examples/dsl")
        self.source = self.project.source / "sampling.cpp"

    @needs_cuda_header
    def test_the_tutorial_passes_until_its_kernel_reads_too_far(self):
        self.configure()
        self.project.build()
        self.assertIn("all 4000 values are right", self.project.test())
        self.assert_uses_the_system_driver(self.project.binary / "min_p")

        self.source.write_text(self.source.read_text().replace("k.lane(), kTokens,", "k.lane(), kTokens + 1,"))
        self.project.build()
        with self.assertRaises(Failed) as caught:
            self.project.test()
        self.assertIn("out of bounds", caught.exception.words)

    @needs_cuda_header
    def test_a_program_with_another_file_name_and_a_spec_whose_c_names_meet_it(self):
        kernel = '{"name": "p", "op": "softmax", "m": 1, "k": 8, "input": "f32"}'
        (self.project.source / "sampling_min.json").write_text(f'{{"kernels": [{kernel}]}}')
        self.project.write_lists(
            "CXX",
            """
            find_package(ptxgen REQUIRED)
            add_executable(sampling sampling.cpp)
            target_link_libraries(sampling PRIVATE ptxgen::dsl)
            ptxgen_add_kernels(kernels SPECS sampling_min.json PROGRAMS sampling)
            set_target_properties(sampling PROPERTIES OUTPUT_NAME other VERSION 1.2)
            """,
        )
        self.configure()
        with self.assertRaises(Failed) as caught:
            self.project.build()
        self.assertIn("sampling_min and sampling would both define sampling_min_p_launch", caught.exception.words)

    @needs("pkg-config")
    def test_every_header_compiles_and_the_program_is_like_generate(self):
        headers = "".join(f'#include "{name}"\n' for name in sorted(files_in(self.prefix / "include")))
        self.source.write_text(headers + self.source.read_text())
        program, out = self.folder / "sampling", self.folder / "out"
        flags = self.query("--cflags", "--libs", package="ptxgen_dsl")
        run(os.environ["CXX"], "-std=c++20", "-Wall", "-Werror", self.source, "-o", program, *flags)

        command = (program, "-o", out, "--target", "sm_75", "--emit", "c")
        run(*command)
        self.assertEqual(files_in(out / "sampling"), {"manifest.json", "sampling.h", "sampling.c", "sm_75/min_p.ptx"})
        self.assertIn("up to date", run(*command, "--check"))
        (out / "sampling/sm_75/min_p.ptx").unlink()
        with self.assertRaises(Failed) as caught:
            run(*command, "--check")
        self.assertIn("missing:", caught.exception.words)


if __name__ == "__main__":
    main()
