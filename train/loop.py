"""The one training loop, for pictures and text."""

import random
import time
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path

import torch
from torch import Tensor
from tqdm import tqdm

import d3pm
from d3pm import losses
from d3pm.checkpoint import Config

from . import data as datasets
from .muon import optimisers
from .noise import Noises, clean_regions
from .recipes import Recipe

SAVE_SECONDS = 300
WARM_UP_STEPS = 50
DECAY_SHARE = 0.7  # of the budget, over which the learning rate falls to zero


def new_model(recipe: Recipe, data: datasets.Data) -> d3pm.Model:
    return d3pm.Model(Config(data.codec, recipe.network, data.classes), datasets.statistics(data))


def adapted(model: d3pm.Model, data: datasets.Data) -> d3pm.Model:
    """A trained model, ready for new data: it takes on their lengths and classes. A new class starts as no class."""
    classes = data.classes or model.classes
    lengths = {"lengths": datasets.statistics(data)["lengths"]} if "lengths" in model.data else {}
    fresh = d3pm.Model(replace(model.config, classes=classes), model.data | lengths)
    weights = model.network.state_dict()
    rows = [0, *(model.classes.index(name) + 1 if name in model.classes else 0 for name in classes)]
    fresh.network.load_state_dict(weights | {"classes.weight": weights["classes.weight"][rows]})
    return fresh


def seed_everything(seed: int) -> None:
    random.seed(seed)
    torch.manual_seed(seed)


def fit(
    model: d3pm.Model,
    recipe: Recipe,
    data: datasets.Data,
    out: Path,
    *,
    minutes: float = float("inf"),
    steps: float = float("inf"),
    compiled: bool = False,
) -> None:
    """Train until either budget is spent, saving to `out` every few minutes, at the end, and on Ctrl-C."""
    objective = Objective(model, recipe, compiled)
    optimiser = optimisers(model.network, recipe.lr, recipe.weight_decay)
    rates = [(group, group["lr"]) for each in optimiser for group in each.param_groups]
    earlier = model.config.training.get("runs", [])
    step = examples = 0
    start = saved = time.monotonic()

    def save() -> None:
        spent = round((time.monotonic() - start) / 60, 1)
        run = {"recipe": asdict(recipe), "steps": step, "examples": examples, "minutes": spent}
        model.config = replace(model.config, training={"runs": [*earlier, run | {"device": model.device.type}]})
        model.save(out)

    bar = tqdm(total=100, unit="%", bar_format="{l_bar}{bar}| {elapsed}<{remaining}{postfix}", mininterval=10)
    smooth = 0.0
    try:
        for x, labels in datasets.batches(data, recipe.positions):
            progress = max(step / steps, (time.monotonic() - start) / 60 / minutes)
            if progress >= 1:
                break
            for group, lr in rates:
                group["lr"] = lr * min((step + 1) / WARM_UP_STEPS, 1, (1 - progress) / DECAY_SHARE)
            with torch.autocast(model.device.type, torch.bfloat16, enabled=model.device.type == "cuda"):
                loss = objective(x.to(model.device), labels)
            model.network.zero_grad()
            loss.backward()
            if not torch.nn.utils.clip_grad_norm_(model.network.parameters(), 1.0).isfinite():
                raise FloatingPointError(f"the gradient is not finite at step {step}; {out} keeps its last save")
            for each in optimiser:
                each.step()
            step, examples = step + 1, examples + len(x)
            smooth += (loss.item() - smooth) / min(step, 200)
            bar.set_postfix(step=step, loss=f"{smooth:.4f}", refresh=False)
            bar.update(100 * progress - bar.n)
            if time.monotonic() - saved > SAVE_SECONDS:
                save()
                saved = time.monotonic()
    except KeyboardInterrupt:
        save()
        raise
    finally:
        bar.close()
    save()


class Objective:
    """The loss on one batch, in nats a position."""

    def __init__(self, model: d3pm.Model, recipe: Recipe, compiled: bool) -> None:
        self.model, self.network, self.recipe = model, model.network, recipe
        self.noises = Noises(model, recipe)
        self.score: Callable[..., Tensor] = torch.compile(self._score) if compiled else self._score

    def __call__(self, x: Tensor, labels: Tensor | None) -> Tensor:
        valid, x0 = x >= 0, x.clamp_min(0)
        if labels is not None:
            labels = labels.masked_fill(torch.rand(len(x)) < self.recipe.unlabelled_share, -1).to(x.device)
        if self.recipe.loss == "hybrid":
            p = self.model.corruption(self.noises.names(1)[0])
            diffusion = d3pm.Diffusion(lambda xt, t: self.network(self.network.observe(p, xt, t), labels, valid), p)
            return diffusion.loss(x0, self.recipe.ce_weight, valid=valid)

        known = clean_regions(x0, self.recipe.clean_share)
        seen, log_evidence, lost = [], [], []
        groups = x0.chunk(self.recipe.groups)
        for name, part, clean in zip(
            self.noises.names(len(groups)), groups, known.chunk(self.recipe.groups), strict=True
        ):
            noise = self.noises.draw(name, len(part))
            xt = noise.corruption.corrupt(part, noise.t)
            seen.append(self.network.observe(noise.corruption, part.where(clean, xt), noise.t, clean))
            log_evidence.append(noise.corruption.log_evidence(xt, noise.t)[..., : self.model.num_states])
            lost.append(noise.lost)
        weight = (torch.cat(lost) + 0.02).pow(-self.recipe.tilt).view(-1, *[1] * (x.ndim - 1)).to(x.device)
        nats = self.score(torch.cat(seen), torch.cat(log_evidence), x0, labels, valid)
        return losses.average(nats * weight * ~known, valid)

    def _score(self, seen: Tensor, log_evidence: Tensor, x0: Tensor, labels: Tensor | None, valid: Tensor) -> Tensor:
        return losses.belief_cross_entropy(self.network(seen, labels, valid), log_evidence, x0)
