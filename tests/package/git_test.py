"""The example fetches ptxgen from a git URL. This is the one test that compiles the generator, with no optimiser."""

import shutil
import unittest

from consumer import (
    CHECKOUT,
    RIGHT_SCORES,
    ConsumerTest,
    Project,
    files_in,
    main,
    needs,
    needs_cuda_header,
    run,
)


@needs("git")
@needs_cuda_header
@unittest.skipUnless((CHECKOUT / ".git").exists(), "needs a git checkout")
class GitTest(ConsumerTest):
    def commit_working_tree(self):
        repository = self.folder / "repository"
        for name in run("git", "-C", CHECKOUT, "ls-files", "-z", "-co", "--exclude-standard").split("\0"):
            if (CHECKOUT / name).is_file():
                (repository / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(CHECKOUT / name, repository / name)
        git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        run(*git, "init", "--initial-branch=main")
        run(*git, "add", ".")
        run(*git, "commit", "--no-gpg-sign", "--no-verify", "--message=The working tree")
        return repository

    def test_the_example(self):
        project = Project(self.folder / "example")
        project.configure(PTXGEN_URL=self.commit_working_tree().as_uri(), PTXGEN_UNITY="ON")
        project.build()
        self.assertIn(RIGHT_SCORES, project.test())
        self.assert_uses_the_system_driver(project.binary / "scores")

        self.assertEqual(files_in(project.binary, "*_test*.o") | files_in(project.binary, "libptxgen*.so*"), set())
        self.assertNotRegex(project.build(), "Generating|Building|Linking")

        # A relinked ptxgen runs again.
        (project.binary / "_deps/ptxgen-build/ptxgen").unlink()
        self.assertIn("Generating kernels from model.json", project.build())


if __name__ == "__main__":
    main()
