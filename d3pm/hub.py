"""Checkpoints to and from the Hugging Face Hub. Every failure is one line. Import this late: the client is slow to."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, errors, get_token, hf_hub_download

from . import card, checkpoint

FILES = [checkpoint.CONFIG, checkpoint.WEIGHTS, checkpoint.TOKENIZER, card.CARD, card.SAMPLES]


@contextmanager
def explaining(failure: str) -> Iterator[None]:
    """Raises FileNotFoundError, which names the `failure` and its cause."""
    try:
        yield
    except Exception as error:
        if isinstance(error, errors.RepositoryNotFoundError):
            reason = "there is no such repository, or it is private and needs `hf auth login`"
        elif isinstance(error, errors.HfHubHTTPError) and error.response.status_code in (401, 403):
            reason = "the token is not valid, or may not do this there"
        elif isinstance(error, errors.RemoteEntryNotFoundError):
            reason = f"it has no {Path(error.response.url.path).name}"
        elif isinstance(error, errors.HfHubHTTPError | errors.HFValidationError):
            reason = " ".join(str(getattr(error, "server_message", None) or error).split())
        elif isinstance(error, errors.LocalEntryNotFoundError | errors.OfflineModeIsEnabled) or _from_client(error):
            reason = "the Hub cannot be reached, or broke off. Check the network"
        else:
            raise
        raise FileNotFoundError(f"{failure}: {reason}") from None


def _from_client(error: Exception) -> bool:
    """The Hub's client lets its HTTP library's errors through, and which library that is depends on its version."""
    return type(error).__module__.startswith("httpx")


def download(repo_id: str) -> Path:
    """The folder of a checkpoint, all of one commit. The config is checked before the weights are fetched."""
    with explaining(f"{repo_id} is not a folder, and the Hub did not supply it"):
        folder = Path(hf_hub_download(repo_id, checkpoint.CONFIG)).parent
        checkpoint.read_config(folder, lambda name: hf_hub_download(repo_id, name, revision=folder.name))
        hf_hub_download(repo_id, checkpoint.WEIGHTS, revision=folder.name)
    return folder


def create(repo_id: str, private: bool, token: str | None = None, **options: Any) -> Any:
    """The repository's address. One that exists stays as visible as it was."""
    if not (token or get_token()):
        raise PermissionError("The Hub needs a token that may write. Run `hf auth login`, or set HF_TOKEN.")
    with explaining(f"{repo_id} could not be created"):
        return HfApi(token=token).create_repo(repo_id, private=private, exist_ok=True, **options)


def upload(folder: Path, repo_id: str, token: str | None = None) -> None:
    """A checkpoint's own files and no others. A card that somebody edited on the Hub is kept."""
    hub = HfApi(token=token)
    with explaining(f"{repo_id} was not updated"):
        keep = hub.file_exists(repo_id, card.CARD) and card.edited(Path(hub.hf_hub_download(repo_id, card.CARD)))
        hub.upload_folder(repo_id=repo_id, folder_path=folder, allow_patterns=FILES[:3] if keep else FILES)
