"""Groups the C++ files into batches that can be compiled as one, and writes a line of file names for each.

Files are written to be compiled alone, so those whose private names would meet are kept apart. Run it from the
repository's root when a batch no longer compiles, or many files are new.
"""

import argparse
import bisect
import json
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import accumulate, chain
from pathlib import Path
from tempfile import NamedTemporaryFile

LIST = Path("generator/cmake/batches.txt")
# The compile commands are g++'s, with warning options that clang does not know.
FOR_CLANG = "-Wno-unknown-warning-option"
MOST_FILES = 32  # Larger batches would leave a core idle.

# clang-format starts the declarations of a namespace in the first column.
ANONYMOUS_NAMESPACE = re.compile(r"^namespace \{$(.*?)^\}  // namespace$", re.MULTILINE | re.DOTALL)
DECLARED = re.compile(r"^(?!using )\w[^(={\n]*? [*&]*(\w+)(?:\(| =| ?\{| :|\[)", re.MULTILINE)
INCLUDED = re.compile(r'^#include "(.*)"', re.MULTILINE)
CALLED = re.compile(r"(?<![\w.:>])(\w+)\(")


@dataclass(eq=False)
class Source:
    path: Path
    text: str
    folder: str  # Of the CMakeLists.txt that builds it.
    options: tuple[str, ...]  # What a batch must have in common.
    preprocessor_options: list[str]  # What a batch may merge.


def read_sources(build: Path) -> dict[Path, Source]:
    """The project's own C++ files in the order of their targets, by their paths from the current folder."""
    sources: dict[Path, Source] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        file = Path(entry["file"])
        paths = map(Path, INCLUDED.findall(file.read_text())) if file.parent.name == "Unity" else [file]
        _, *words, _, output, _, _ = shlex.split(entry["command"].replace(" -isystem ", " -isystem"))
        merged = [word for word in words if word.startswith(("-I", "-isystem", "-D"))]
        common = tuple(word for word in words if word not in merged and not word.startswith(("-O", "-fPI")))
        folder = output.partition("CMakeFiles/")[0]
        for path in map(Path.resolve, paths):
            if path.suffix == ".cpp" and not path.is_relative_to(build.resolve()):
                name = path.relative_to(Path.cwd())
                sources.setdefault(name, Source(name, path.read_text(), folder, common, merged))
    return sources


def read_list(sources: dict[Path, Source]) -> list[list[Source]]:
    """Files that this build leaves out are left out."""
    lines = LIST.read_text().splitlines()
    return [[sources[path] for path in map(Path, line.split()) if path in sources] for line in lines]


class Batch:
    """The files' texts are joined and not included, since some warnings and checks look only at the main file."""

    def __init__(self, sources: list[Source]) -> None:
        self.sources = sources
        # An #undef makes readability-duplicate-include forget the includes above it.
        self.parts = [f"{source.text}\n#undef PTXGEN_NEXT_FILE\n" for source in sources]
        self.last_lines = list(accumulate(part.count("\n") for part in self.parts))

    def options(self) -> list[str]:
        merged = [word for source in self.sources for word in source.preprocessor_options]
        beside = [f"-iquote{source.path.resolve().parent}" for source in self.sources]
        # Without fmt's definitions a file reads the same, and faster.
        return [*self.sources[0].options, *dict.fromkeys(merged + beside), "-UFMT_HEADER_ONLY", FOR_CLANG]

    def run(self, before: list[str], after: list[str]) -> list[tuple[Source | None, str]]:
        """Runs a tool on the joined text. Gives its errors, each with the file that it lies in, if that is known."""
        with NamedTemporaryFile("w", suffix=".cpp") as joined:
            joined.writelines(self.parts)
            joined.flush()
            result = subprocess.run([*before, joined.name, *after, *self.options()], capture_output=True, text=True)
        if result.returncode == 0:
            return []
        output = result.stdout + result.stderr
        errors = re.findall(r"^(.+?):(\d+):\d+: (?:fatal )?error: (.*)", output, re.MULTILINE)
        return [
            (self.sources[bisect.bisect_left(self.last_lines, int(line))] if file == joined.name else None, message)
            for file, line, message in errors
        ] or [(None, output)]


def without_shared_names(sources: list[Source]) -> list[Source]:
    """The compiler would refuse most such pairs of files, but let one's function overload the other's in silence."""
    chosen: list[Source] = []
    taken: set[str] = set()
    for source in sources:
        private = set(DECLARED.findall("".join(ANONYMOUS_NAMESPACE.findall(source.text))))
        if taken.isdisjoint(private) and taken.isdisjoint(CALLED.findall(source.text)):
            chosen.append(source)
            taken |= private
    return chosen


def that_compile(sources: list[Source]) -> list[Source]:
    """Keeps the first file, and as many of the others as clang accepts after it."""
    while len(sources) > 1 and (errors := Batch(sources).run(["clang++-19"], ["-fsyntax-only", "-ferror-limit=0"])):
        culprits = {source for source, _ in errors if source} or set(sources[len(sources) // 2 :])
        sources = sources[:1] if sources[0] in culprits else [each for each in sources if each not in culprits]
    return sources


def split(sources: list[Source]) -> list[list[Source]]:
    batches = []
    while sources:
        batches.append(that_compile(without_shared_names(sources)[:MOST_FILES]))
        sources = [source for source in sources if source not in batches[-1]]
    return batches


def check(sources: dict[Path, Source]) -> None:
    faults = [f"{name} is gone" for name in LIST.read_text().split() if not Path(name).exists()]
    for batch in read_list(sources):
        apart = without_shared_names(batch)
        faults += [f"{source.path} shares a private name with its batch" for source in batch if source not in apart]
    if faults:
        sys.exit("\n".join([*faults, f"Edit {LIST}, or run .ci/batches.py to write it again."]))


def write(sources: dict[Path, Source], jobs: int) -> None:
    alike = defaultdict(list)
    for source in sources.values():
        alike[source.folder, source.options].append(source)
    with ThreadPoolExecutor(jobs) as pool:
        batches = chain.from_iterable(pool.map(split, sorted(alike.values(), key=len, reverse=True)))
        lines = [" ".join(str(source.path) for source in batch) + "\n" for batch in batches if len(batch) > 1]
    LIST.write_text("".join(sorted(lines)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a folder that is configured with the tests")
    parser.add_argument("--check", action="store_true", help="only look for lost files and shared names")
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    sources = read_sources(arguments.build)
    if arguments.check:
        check(sources)
    else:
        write(sources, arguments.jobs)


if __name__ == "__main__":
    main()
