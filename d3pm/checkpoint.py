"""The checkpoint folder: config.json, model.safetensors and a model card. Nothing in it is ever unpickled."""

import json
import os
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import safetensors.torch
from pydantic import TypeAdapter, ValidationError
from safetensors import SafetensorError
from torch import Tensor

from .codecs import Codec

FORMAT_VERSION = 1
BUNDLED = Path(__file__).parent / "checkpoints"
CONFIG, WEIGHTS, CARD = "config.json", "model.safetensors", "README.md"


@dataclass(frozen=True)
class Config:
    codec: Codec
    network: dict[str, int | list[int]] = field(default_factory=dict)  # the network's keyword arguments
    classes: tuple[str, ...] = ()
    steps: int = 1000  # T of the named corruptions
    training: dict[str, Any] = field(default_factory=dict)  # how the weights were made; for people to read
    format_version: Literal[1] = 1


def bundled() -> list[str]:
    return sorted(path.parent.name for path in BUNDLED.glob(f"*/{CONFIG}"))


def locate(source: str | os.PathLike[str]) -> Path:
    """The folder of a bundled name, a path or a Hub id, tried in that order."""
    if isinstance(source, str) and source in bundled():
        return BUNDLED / source
    if Path(source).expanduser().is_dir():
        return Path(source).expanduser()
    if not isinstance(source, str) or source.count("/") != 1 or source.startswith((".", "/", "~")):
        raise FileNotFoundError(f"{source} is not a folder, a Hub id or a bundled model ({', '.join(bundled())})")
    from huggingface_hub import errors, hf_hub_download  # slow to import

    try:
        folder = Path(hf_hub_download(source, CONFIG)).parent
        hf_hub_download(source, WEIGHTS, revision=folder.name)
    except (errors.HfHubHTTPError, errors.EntryNotFoundError, errors.HFValidationError) as error:
        reason = str(error).strip().splitlines()[0]
        raise FileNotFoundError(f"{source} is not a folder, and the Hub did not supply it: {reason}") from None
    return folder


def read(folder: Path) -> tuple[Config, dict[str, Tensor]]:
    try:
        fields = json.loads((folder / CONFIG).read_bytes())
        version = fields.get("format_version") if isinstance(fields, dict) else None
        if version != FORMAT_VERSION:
            raise ValueError(f"its format version is {version}, and this release reads {FORMAT_VERSION}")
        return TypeAdapter(Config).validate_python(fields), safetensors.torch.load((folder / WEIGHTS).read_bytes())
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"{folder / CONFIG}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    except (ValueError, SafetensorError) as error:
        raise ValueError(f"{folder} is not a readable checkpoint: {error}") from None


def write(folder: Path, config: Config, tensors: dict[str, Tensor]) -> None:
    """Each file appears whole or not at all. A model card that is already there is left alone."""
    if (folder / CONFIG).exists() and b'"codec"' not in (folder / CONFIG).read_bytes():
        raise FileExistsError(f"{folder / CONFIG} belongs to something else. Save to another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    files = {WEIGHTS: safetensors.torch.save(tensors), CONFIG: TypeAdapter(Config).dump_json(config, indent=2) + b"\n"}
    if not (folder / CARD).exists():
        files[CARD] = _card(config).encode()
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        for name, content in files.items():
            Path(scratch, name).write_bytes(content)
        for name in files:
            Path(scratch, name).replace(folder / name)


def _card(config: Config) -> str:
    codec = config.codec
    return f"""---
library_name: d3pm-playground
tags: [d3pm, discrete-diffusion]
---

# A discrete diffusion model

One evidence-fed denoiser for every corruption (D3PM, Austin et al. 2021). Data: {codec.kind},
shape {list(codec.shape)}, {codec.num_states} states. `config.json` says how it was trained.

```python
import d3pm

model = d3pm.load("this folder, or its Hub id")
model.decode(model.sample(1, seed=0)[0])
```
"""
