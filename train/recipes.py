"""Named recipes: the bundled models', quick ones, and the paper's."""

from collections.abc import Sequence

from d3pm import checkpoint
from d3pm.loading import locate

from .recipe import Recipe

_PICTURES = Recipe(
    medium="pictures",
    shape=(28, 28, 1),
    network={"widths": [32, 64, 128], "depth": 2, "attention": 3, "components": 3},
    shares={"uniform": 0.27, "absorbing": 0.26, "gaussian": 0.24, "family": 0.23},
    positions=32 * 28 * 28,
    groups=8,
    heavy_share=0.5,
    tilt=0.2,
)
_CHARACTERS = Recipe(
    medium="text",
    network={"width": 128, "depth": 10, "attend_every": 4, "embedding": 32, "hidden": 128, "kernel": 7},
    shares={"absorbing": 0.8, "uniform": 0.11, "neighbours": 0.09},
    positions=4096,
    lr=0.015,
    focus=0.8,
    clean_share=0.05,
)
_PAPER = {"loss": "hybrid", "optimiser": "adam", "minutes": None, "unlabelled_share": 1}


def _paper_cifar10(noise: str, ce_weight: float, logistic: bool = False) -> Recipe:
    return _PICTURES.changed(
        **_PAPER,
        shape=(32, 32, 3),
        flip=True,
        architecture="ddpm",
        network={"widths": [128, 256, 256, 256], "depth": 2, "logistic": logistic},
        shares={noise: 1},
        ce_weight=ce_weight,
        positions=128 * 32 * 32 * 3,
        lr=2e-4,
        warm_up=1,
        decay="none",
        ema=0.9999,
        steps=1_500_000,
    )


def _paper_text(noise: str, tokens: str, length: int) -> Recipe:
    return _CHARACTERS.changed(
        **_PAPER,
        tokens=tokens,
        length=length,
        architecture="t5",
        network={"width": 768, "depth": 12, "heads": 12, "hidden": 3072},
        shares={noise: 1},
        ce_weight=0.01 if noise == "absorbing" else 0,
        positions=512 * length,
        lr=5e-4,
        warm_up=10_000,
        decay="inverse-sqrt",
        ema=0,
        steps=1_000_000,
    )


RECIPES = {
    "quick": _PICTURES.changed(
        shape=(32, 32, 3),
        architecture="refining",
        network={"widths": [16, 32, 64], "stages": [1, 1], "attention": 1, "components": 2},
        shares={"uniform": 1, "absorbing": 1, "gaussian": 1},
        positions=12288,
        groups=3,
        scored=0.15,
        lr=0.02,
        warm_up=20,
        ema=0.9,
        minutes=1.25,
    ),
    "quick-text": _CHARACTERS.changed(
        tokens="characters", network={"width": 64, "depth": 4}, positions=2048, warm_up=20, ema=0.9, minutes=1.25
    ),
    "arrays": Recipe(
        medium="arrays",
        shares={"uniform": 1, "absorbing": 1, "gaussian": 1, "neighbours": 0.5},
        positions=8192,
        heavy_share=0.3,
        minutes=10,
    ),
    "fashion-mnist": _PICTURES.changed(
        network={"widths": [32, 64, 128], "depth": 2, "attention": 3, "components": 4, "reviews": 2},
        shares={"uniform": 0.38, "absorbing": 0.24, "gaussian": 0.2, "family": 0.18},
        heavy_share=0.4,
        tilt=0.3,
        scored=0.5,
        ema=0.995,
    ),
    "cifar10": _PICTURES.changed(
        shape=(32, 32, 3),
        flip=True,
        architecture="refining",
        network={"widths": [32, 64, 128], "stages": [2, 3], "attention": 3, "components": 3},
        shares={"uniform": 0.36, "absorbing": 0.27, "gaussian": 0.25, "family": 0.12},
        positions=16 * 32 * 32 * 3,
        groups=8,
        heavy_share=0.25,
        tilt=0.4,
        scored=0.25,
        lr=0.007,
        ema=0.995,
    ),
    "lm1b-char": _CHARACTERS,
    "lm1b": _CHARACTERS.changed(
        tokens="pieces",
        network={
            "width": 192,
            "depth": 5,
            "attend_every": 2,
            "embedding": 128,
            "hidden": 256,
            "kernel": 5,
            "tied": True,
        },
        shares={"absorbing": 0.8, "uniform": 0.2},
        groups=5,
        focus=0.5,
        scored=0.6,
        token_lr=3,
    ),
    "lm1b-large": _CHARACTERS.changed(
        base="answerdotai/ModernBERT-base",
        architecture="adapted-text",
        network={"rank": 8},
        shares={"absorbing": 0.45, "uniform": 0.3, "neighbours": 0.25},
        positions=512,
        focus=0.3,
        tilt=0.3,
        scored=0.7,
        lr=6e-4,
        warm_up=10,
        ema=0.95,
        minutes=30,
    ),
    "cifar10-large": _PICTURES.changed(
        shape=(32, 32, 3),
        flip=True,
        base="google/ddpm-cifar10-32",
        architecture="adapted-unet",
        network={"rank": 8, "widths": [32, 64, 128], "stages": [2, 3], "attention": 3, "components": 3},
        grids={"uniform": "geometric", "absorbing": "geometric"},
        shares={"uniform": 0.29, "absorbing": 0.29, "gaussian": 0.39, "family": 0.03},
        positions=6 * 32 * 32 * 3,
        groups=6,
        heavy_share=0.45,
        scored=0.4,
        unlabelled_share=0.3,
        clean_share=0.05,
        lr=1e-3,
        warm_up=20,
    ),
    "paper-cifar10-uniform": _paper_cifar10("uniform", 0),
    "paper-cifar10-absorbing": _paper_cifar10("absorbing", 0.001),
    "paper-cifar10-gaussian": _paper_cifar10("gaussian", 0.001),
    "paper-cifar10-logistic": _paper_cifar10("gaussian", 0.001, logistic=True),
    **{
        f"paper-{name}-{noise}": _paper_text(noise, tokens, length)
        for name, tokens, length in (("text8", "letters", 256), ("lm1b", "pieces", 128))
        for noise in ("uniform", "absorbing", "neighbours")
    },
}


def named(name: str) -> Recipe:
    if name not in RECIPES:
        raise ValueError(f"recipe must be one of {', '.join(RECIPES)}, got {name!r}")
    return RECIPES[name]


def _ranks_a_new_adapter(recipe: Recipe, original: Recipe, init: str) -> bool:
    """A small model that is given a base has no adapter yet, so its rank is free."""
    only_rank = recipe.network | {"rank": 0} == original.network | {"rank": 0}
    return bool(recipe.base) and only_rank and checkpoint.read_config(locate(init)).base is None


def configured(name: str, settings: Sequence[str], *, init: str | None = None, base: str | None = None) -> Recipe:
    """The named recipe, with the changes of --set."""
    original = named(name)
    recipe = original.overridden(settings).changed(**{"base": base} if base else {})
    if recipe.base and not original.base:
        raise ValueError(
            "To adapt a pretrained network, use the recipe lm1b-large for text, or cifar10-large for pictures."
        )
    fixed = ("architecture", "network", "shape", "tokens", "states", "length", "ordered")
    clash = [each for each in fixed if getattr(recipe, each) != getattr(original, each)]
    if init and clash and not (clash == ["network"] and _ranks_a_new_adapter(recipe, original, init)):
        raise ValueError(f"With --init, the checkpoint fixes {clash[0]}, which --set cannot change.")
    if recipe.steps != original.steps and recipe.minutes == original.minutes:
        return recipe.changed(minutes=None)
    return recipe
