"""Every benchmark, each in a process of its own: python -m benchmarks"""

import platform
import shutil
import subprocess
import sys

import torch
import typer

from d3pm.model import pick_device


def main(device: str = "auto") -> None:
    """Prints the tables of docs/speed.md for this machine."""
    chosen = pick_device(device)
    name = torch.cuda.get_device_name(chosen) if chosen.type == "cuda" else f"{chosen}, {platform.machine()}"
    print(f"{name}; torch {torch.__version__}, {torch.get_num_threads()} threads", flush=True)
    for part in ("maths", "models", "training", "page", "browser"):
        print(f"\n## {part}\n", flush=True)
        if part == "browser" and not shutil.which("chromium"):
            print("Left out: there is no chromium on PATH.")
        else:
            subprocess.run([sys.executable, "-m", f"benchmarks.{part}", "--device", device], check=True)


typer.run(main)
