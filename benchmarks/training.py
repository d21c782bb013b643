"""Time training steps and the reading of data: python -m benchmarks.training"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
import typer
from PIL import Image
from torch import Tensor

import d3pm
from d3pm import checkpoint
from d3pm.corruptions.jump import summary
from d3pm.losses import stratified_times
from d3pm.networks import EvidenceNetwork
from train import data, loop
from train.data.batches import Batches
from train.objective import Objective
from train.recipe import Recipe
from train.recipes import RECIPES
from train.state import State

from .maths import written_out
from .textbook import Textbook
from .timing import heading, now, race, row

LENGTH = 32  # of a row of text
REPEATS, WARM_UP = 7, 5


class Trainer:
    """A bundled model and its recipe, on one batch drawn from its marginal."""

    def __init__(self, name: str, recipe: Recipe, device: str, compiled: bool) -> None:
        self.model, self.recipe = d3pm.load(name, device), recipe
        self.state, self.objective = State(self.model, recipe), Objective(self.model, recipe, compiled)
        shape = (LENGTH,) if recipe.medium == "text" else self.model.shape
        x = self.model.marginal.multinomial(recipe.positions, replacement=True)
        self.x = x.view(-1, *shape).to(self.model.device)
        self.mixed = partial(loop.autocast, recipe, self.model.device)

    def update(self, loss: Tensor) -> None:
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.model.network.parameters(), self.recipe.clip)
        self.state.step(0)

    def step(self) -> None:
        with self.mixed():
            loss = self.objective(self.x, None)
        self.update(loss)

    def network_alone(self, seen: Tensor) -> None:
        with self.mixed():
            logits = self.model.network(seen)
        torch.autograd.grad(logits, [*self.model.network.parameters()], logits.detach(), allow_unused=True)

    def textbook_step(self, book: Textbook) -> None:
        network, x0, t = self.model.network, self.x.flatten(1), stratified_times(len(self.x), len(book.steps))
        assert isinstance(network, EvidenceNetwork)
        xt = (book.one_hot(x0) @ book.cumulative[t]).flatten(0, 1).multinomial(1).view(x0.shape)
        seen = summary(book.one_hot(xt) @ book.cumulative[t].mT, xt, network.basis())
        with self.mixed():
            logits = network(F.pad(seen, (0, network.floor - 1)).view(*self.x.shape, -1))
        self.update(book.kl(logits.flatten(1, -2), x0, xt, t - 1, t).mean())


def steps(device: str, compiled: bool) -> None:
    heading("Model", "Positions", "Step, ms", "Network alone, ms", "Step / network", "Positions a second")
    for name in checkpoint.bundled():
        trainer = Trainer(name, RECIPES[name], device, compiled)
        seen = trainer.model.network.observe(trainer.model.corruption(), trainer.x, 500).detach()
        step, alone = race([trainer.step, partial(trainer.network_alone, seen)], REPEATS, WARM_UP)
        size = trainer.x.numel()
        row(f"`{name}`", f"{size:,}", round(step), round(alone), step / alone, f"{1000 * size / step:,.0f}")
    heading("`fashion-mnist` step", "Ours, ms", "Textbook, ms", "Textbook / ours")
    for name in ("uniform", "absorbing", "gaussian"):
        trainer = Trainer("fashion-mnist", RECIPES["fashion-mnist"].changed(shares={name: 1}), device, compiled)
        book = written_out(trainer.model.corruption(name), trainer.model.device)
        for _ in range(WARM_UP):
            trainer.step()
        ours, slow = race([trainer.step, partial(trainer.textbook_step, book)], 5, 1)
        row(name, round(ours), round(slow), slow / ours)


def written(folder: Path, kind: str, count: int) -> Path:
    """Made-up data, as people keep them."""
    random, folder = np.random.default_rng(0), folder / f"{kind}{count}"
    folder.mkdir()
    if kind == "npz":
        np.savez_compressed(folder / "x.npz", x_train=random.integers(64, size=(count, 32, 32, 3), dtype=np.uint8))
        return folder / "x.npz"
    if kind == "jpeg":
        picture = Image.fromarray(random.integers(256, size=(48, 64, 3), dtype=np.uint8)).resize((640, 480))
        picture.save(folder / "0.jpg")
        for i in range(1, count):
            (folder / f"{i}.jpg").write_bytes((folder / "0.jpg").read_bytes())
        return folder
    words = np.array(["".join(random.choice([*"etaoinshrdlu"], random.integers(2, 8))) for _ in range(5000)])
    (folder / "x.txt").write_text("\n".join(map(" ".join, random.choice(words, (count, 20)).tolist())))
    return folder / "x.txt"


def reading() -> None:
    heading("Data", "Count", "Reading, s", "A batch, ms")
    sets = {
        "32 × 32 × 3 pictures in a compressed `.npz`": ("npz", "cifar10", (500, 50_000)),
        "640 × 480 JPEG files": ("jpeg", "cifar10", (50, 2000)),
        "Lines of 20 words, as letters": ("text", "lm1b-char", (2000, 200_000)),
        "The same as SentencePiece tokens": ("pieces", "lm1b", (2000, 200_000)),
    }
    with tempfile.TemporaryDirectory() as folder:
        for title, (kind, name, counts) in sets.items():
            for count in counts:
                path, codec, start = written(Path(folder), kind, count), d3pm.load(name, "cpu").codec, now()
                rows, seconds = data.read(str(path), "train", codec), now() - start
                row(title, f"{count:,}", seconds, race([Batches(rows, RECIPES[name].positions, 0).take], 21)[0])


def main(device: str = "auto", compiled: bool = typer.Option(False, "--compile")) -> None:
    """A step is everything from the noise to the optimiser. The network alone is never compiled."""
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    steps(device, compiled)
    reading()


if __name__ == "__main__":
    typer.run(main)
