"""The `ptxgen` command."""

import os
import signal
import sys

from ._device import PROGRAM


def main() -> None:
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(PROGRAM, ["ptxgen", *sys.argv[1:]])


if __name__ == "__main__":
    main()
