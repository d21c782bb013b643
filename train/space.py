"""The playground as a Hugging Face Space: the files that it needs, and no others."""

import re
import shutil
import tempfile
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

from huggingface_hub import HfApi

import d3pm
from d3pm import hub
from d3pm.loading import locate

HERE = Path(__file__).parent
APP = HERE.with_name(HERE.name.replace("train", "app"))  # they are d3pm_train and d3pm_app once installed
DISTRIBUTION = "d3pm-playground"
# Named kinds only, so that a stray file in the clone is never published.
LIBRARY = ("**/*.py", *(f"checkpoints/*/{name}" for name in hub.FILES[:3]))
PAGE = ("**/*.py", "static/*.js", "static/*.css", "static/*.html", "examples/**/*.png")
ZERO = "zero-a10g"
ZERO_GPU = ("spaces", "torch<2.12")
ENTRY = '''"""Serves the playground."""

{first}from app.cli import main

main({arguments!r})
'''


def _project() -> tuple[str, list[str]]:
    """The README and the requirements: from the clone, or else as they were installed."""
    if HERE.name == "train":
        readme, needs = ((HERE.parent / name).read_text(encoding="utf-8") for name in ("README.md", "requirements.txt"))
        return readme, needs.splitlines()
    needs = [line for line in metadata.requires(DISTRIBUTION) or [] if "extra ==" not in line]  # type: ignore[assignment]
    return metadata.metadata(DISTRIBUTION)["Description"], list(needs)


def stage(folder: Path, zero: bool, models: Sequence[str]) -> None:
    """Extra models are copied in, so that a private one needs no token there."""
    copies = [(APP, "app", PAGE), (Path(d3pm.__file__).parent, "d3pm", LIBRARY)]
    for model in models:
        d3pm.load(source := locate(model), "cpu")
        name = "models/" + re.sub(r"[^\w.-]", "-", Path(model).expanduser().resolve().name)
        if any(name == target for _, target, _ in copies):
            raise ValueError(f"Two models are called {Path(name).name}. Rename one.")
        copies.append((source, name, tuple(hub.FILES[:3])))
    for source, target, patterns in copies:
        for path in (path for pattern in patterns for path in source.glob(pattern)):
            (copy := folder / target / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
    readme, needs = _project()
    first = "import spaces  # ZeroGPU must be imported before torch\n" if zero else ""
    arguments = [f"--model={target}" for _, target, _ in copies[2:]] + ["--zero-gpu"] * zero
    files = {
        "README.md": "---{}---\n\nDiscrete diffusion (Austin et al. 2021), forward and backward.\n".format(
            readme.split("---")[1]
        ),
        "requirements.txt": "\n".join([*needs, *ZERO_GPU * zero, ""]),
        "app.py": ENTRY.format(first=first, arguments=arguments),
    }
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")


def deploy(repo_id: str, zero: bool, models: Sequence[str], private: bool) -> str:
    hardware, client = ZERO if zero else "cpu-basic", HfApi()
    with tempfile.TemporaryDirectory() as folder:
        stage(Path(folder), zero, models)
        url = hub.create(repo_id, private, repo_type="space", space_sdk="gradio", space_hardware=hardware)
        with hub.explaining(f"{repo_id} was not updated"):
            there = client.list_repo_files(url.repo_id, repo_type="space")
            if "d3pm/__init__.py" not in there and set(there) - {"README.md", ".gitattributes"}:
                raise FileExistsError(f"{repo_id} holds another app. Choose a new name.")
            stale = ["app/**", "d3pm/**", "models/**"]
            client.upload_folder(repo_id=url.repo_id, repo_type="space", folder_path=folder, delete_patterns=stale)
            # Creating a Space that exists changes nothing. Paid hardware that its owner chose is left as it is.
            if "app.py" in there and zero != (client.get_space_runtime(url.repo_id).requested_hardware == ZERO):
                client.request_space_hardware(url.repo_id, hardware)  # type: ignore[arg-type]
    return str(url)
