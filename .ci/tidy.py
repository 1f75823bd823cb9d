"""Runs clang-tidy on the given files, most of them in the batches of batches.py.

A batch only says which files to suspect. Those are checked again alone, so a finding is reported at its own file and
line, and none comes from joining the files.
"""

import argparse
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from batches import FOR_CLANG, Batch, Source, read_list, read_sources

TIDY = ["clang-tidy-19", "--quiet", "--config-file=.clang-tidy"]

# These look for unused declarations, which another file of the batch might use. So a file that may have one gets them
# alone too.
UNUSED_CHECKS = "-*,misc-unused-using-decls,misc-unused-alias-decls,bugprone-forward-declaration-namespace"
BORROWED_NAME = re.compile(r"\busing [\w:]*::(\w+);|\bnamespace (\w+) =")
HARD_TO_FOLLOW = re.compile(r"\busing [^=;]*(,|operator)|\b(class|struct) \w+;")
COMMENT_OR_TEXT = re.compile(r'//.*|"(?:\\.|[^"\\\n])*"')


def may_have_unused(text: str) -> bool:
    code = COMMENT_OR_TEXT.sub("", text)
    rest = BORROWED_NAME.sub("", code)
    names = ("".join(groups) for groups in BORROWED_NAME.findall(code))
    return bool(HARD_TO_FOLLOW.search(code)) or not all(re.search(rf"(?<![\w:.]){name}\b", rest) for name in names)


def suspects(batch: Batch) -> list[Path]:
    errors = batch.run(TIDY, ["--"])
    # An error in a header may be any file's, and one of the compiler's may hide others.
    if any(source is None or "[clang-diagnostic-" in message for source, message in errors):
        return [source.path for source in batch.sources]
    return [source.path for source, _ in errors if source]


def passes(build: Path, file: Path, source: Source | None, *options: str) -> bool:
    """A file in a batch has no compile command of its own."""
    command = [*TIDY, *options, str(file)]
    command += ["--", *Batch([source]).options()] if source else [f"-p={build}", f"--extra-arg={FOR_CLANG}"]
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    print(re.sub(r".* generated\.\n", "", result.stdout), end="", flush=True)
    return result.returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    build, files, sources = arguments.build, set(arguments.files), read_sources(arguments.build)

    groups = [[source for source in group if source.path in files] for group in read_list(sources)]
    batches = [Batch(group) for group in sorted(groups, key=len, reverse=True) if len(group) > 1]
    with ThreadPoolExecutor(arguments.jobs) as pool:
        cleared = {source.path for batch in batches for source in batch.sources}
        cleared = cleared.difference(*pool.map(suspects, batches))
        runs = [pool.submit(passes, build, file, sources.get(file)) for file in sorted(files - cleared)]
        for file in sorted(cleared):
            if may_have_unused(sources[file].text):
                runs.append(pool.submit(passes, build, file, sources[file], f"--checks={UNUSED_CHECKS}"))
    print(f"clang-tidy: {len(cleared)} files in {len(batches)} batches, and {len(files - cleared)} alone")
    sys.exit(0 if all(run.result() for run in runs) else 1)


if __name__ == "__main__":
    main()
