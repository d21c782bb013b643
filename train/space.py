"""The playground as a Hugging Face Space: the files that it needs, and the models that its owner names."""

import glob
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from huggingface_hub import HfApi

import d3pm
from d3pm import checkpoint, hub
from d3pm.loading import locate

from . import product

ZERO = "zero-a10g"
ZERO_PYTHON, ZERO_TORCH = "3.12", "torch>=2.8,<2.12"  # the newest that ZeroGPU runs
ENTRY = '''"""Serves the playground."""

{first}from app.cli import main

main({arguments!r})
'''


def stage(folder: Path, zero: bool, models: Sequence[str]) -> list[str]:
    """Fills `folder`, and returns the models' names there. They are copied in, so a private one needs no token."""
    copies, names = product.files(), []
    for model in models:
        source = locate(model)
        name = re.sub(r"[^\w.-]", "-", Path(model).expanduser().resolve().name)
        if name in names:
            raise ValueError(f"Two models are called {name}. Rename one.")
        names.append(name)
        hub.check_portable(config := d3pm.load(model, "cpu").config)
        for file in checkpoint.files(config):
            copies[f"models/{name}/{file}"] = source / file
    for target, path in copies.items():
        (folder / target).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, folder / target)
    front_matter = product.readme().split("---")[1]
    requirements = product.requirements()
    if zero:
        front_matter = re.sub("python_version: .*", f'python_version: "{ZERO_PYTHON}"', front_matter)
        requirements = ["spaces", *map(_for_zero_gpu, requirements)]
    readme = f"---{front_matter}---\n\nDiscrete diffusion (Austin et al. 2021), forward and backward.\n"
    (folder / "README.md").write_text(readme, encoding="utf-8")
    (folder / "requirements.txt").write_text("\n".join(requirements) + "\n", encoding="utf-8")
    _write_entry(folder, zero, names)
    return names


def _for_zero_gpu(requirement: str) -> str:
    """Its Python and torch are older than ours, so the other libraries are the newest that suit those."""
    name = re.split("[<>=]", requirement)[0]
    if name == "gradio":  # the page needs this very release
        return requirement
    return ZERO_TORCH if name == "torch" else name


def _write_entry(folder: Path, zero: bool, names: Sequence[str]) -> None:
    first, arguments = "", [f"--model=models/{name}" for name in names]
    if zero:
        first = "import spaces  # ZeroGPU must be imported before torch\n"
        arguments.append("--zero-gpu")
    (folder / "app.py").write_text(ENTRY.format(first=first, arguments=arguments), encoding="utf-8")


def _offered(client: HfApi, repo_id: str, there: Sequence[str]) -> list[str]:
    """The models that a Space holds and its app.py names, in that order, since the first is the page's default."""
    if "app.py" not in there:
        return []
    entry = Path(client.hf_hub_download(repo_id, "app.py", repo_type="space")).read_text(encoding="utf-8")
    return [name for name in re.findall(r"models/([\w.-]+)", entry) if f"models/{name}/{checkpoint.CONFIG}" in there]


def deploy(repo_id: str, zero: bool, models: Sequence[str], private: bool, removed: Sequence[str] = ()) -> str:
    """The Space keeps its models, except those `removed` and those that one of `models` replaces by name."""
    hardware, client, failure = ZERO if zero else "cpu-basic", HfApi(), f"{repo_id} was not updated"
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        added = stage(folder, zero, models)
        url = hub.create(repo_id, private, repo_type="space", space_sdk="gradio", space_hardware=hardware)
        with hub.explaining(failure):
            there = client.list_repo_files(url.repo_id, repo_type="space")
            offered = _offered(client, url.repo_id, there)
        if "d3pm/__init__.py" not in there and set(there) - {"README.md", ".gitattributes"}:
            raise FileExistsError(f"{repo_id} holds another app. Choose a new name.")
        held = sorted({path.split("/")[1] for path in there if path.startswith("models/")})
        if unknown := [name for name in removed if name not in held]:
            raise ValueError(f"{repo_id} has no model called {unknown[0]}. It has: {', '.join(held) or 'none'}.")
        kept = [name for name in offered if name not in removed]
        new = [name for name in added if name not in kept]
        _write_entry(folder, zero, new + kept)
        stale = ["app/**", "d3pm/**", *(f"models/{glob.escape(name)}/**" for name in (*added, *removed))]
        with hub.explaining(failure):
            client.upload_folder(repo_id=url.repo_id, repo_type="space", folder_path=folder, delete_patterns=stale)
        # Creating a Space that exists changes nothing. Paid hardware that its owner chose is left as it is.
        with hub.explaining(f"{repo_id} was updated, but not its hardware"):
            if "app.py" in there and zero != (client.get_space_runtime(url.repo_id).requested_hardware == ZERO):
                client.request_space_hardware(url.repo_id, hardware)  # type: ignore[arg-type]
    return str(url)
