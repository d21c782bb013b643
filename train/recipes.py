"""Named settings for the training loop."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Recipe:
    medium: Literal["pictures", "text"]
    network: dict[str, int | list[int]]
    shares: dict[str, float]  # how often each of the model's corruptions, or the randomised family, is drawn
    positions: int  # in a batch
    groups: int  # parts of a batch, each with a corruption of its own
    lr: float = 0.01
    weight_decay: float = 0.02
    focus: float = 0.0  # from 0 to 1: how far noise levels crowd towards the middle, where most can be learnt
    heavy_share: float = 0.0  # of noise levels that leave a fifth of the information or less: layout is settled there
    tilt: float = 0.5  # the loss is weighted by (information lost) ** -tilt; the bound has about 1
    clean_share: float = 0.1  # of rows that keep a clean box or span
    unlabelled_share: float = 0.6  # of rows whose class is hidden
    loss: Literal["belief", "hybrid"] = "belief"
    ce_weight: float = 0.0  # the hybrid loss's lambda


RECIPES = {
    "fashion-mnist": Recipe(
        medium="pictures",
        network={"widths": [32, 64, 128], "depth": 2, "attention": 3, "components": 3},
        shares={"uniform": 0.27, "absorbing": 0.26, "gaussian": 0.24, "family": 0.23},
        positions=32 * 28 * 28,
        groups=8,
        heavy_share=0.5,
        tilt=0.2,
    ),
    "lm1b-char": Recipe(
        medium="text",
        network={"width": 128, "depth": 10, "attend_every": 4, "embedding": 32, "hidden": 128, "kernel": 7},
        shares={"absorbing": 0.8, "uniform": 0.11, "neighbours": 0.09},
        positions=4096,
        groups=4,
        lr=0.015,
        focus=0.8,
        clean_share=0.05,
    ),
}
