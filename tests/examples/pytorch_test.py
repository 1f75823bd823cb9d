"""Runs docs/examples/pytorch outside the checkout, as its README says. Takes ptxgen and libptxgen_runtime.so."""

import importlib.util
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

EXAMPLE = Path(__file__).resolve().parents[2] / "docs/examples/pytorch"
SKIPPED = 77

if __name__ == "__main__":
    if not (importlib.util.find_spec("torch") and importlib.import_module("torch").cuda.is_available()):
        print("skipped: there is no PyTorch with a GPU")
        sys.exit(SKIPPED)
    ptxgen, runtime = (Path(argument).resolve() for argument in sys.argv[1:])
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(EXAMPLE, folder, dirs_exist_ok=True)
        subprocess.run([ptxgen, "generate", "model.json", "-o", "generated"], cwd=folder, check=True)
        subprocess.run([sys.executable, "mlp.py", "generated/model", "--runtime", runtime], cwd=folder, check=True)
