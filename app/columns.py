"""The corruption that a column stands for, for one model."""

from functools import lru_cache

import numpy as np

import d3pm

from . import designs
from .media import MAX_GAUSSIAN, Medium, Unsuited
from .requests import Column, Design


def corruption(medium: Medium, column: Column, design: Design) -> tuple[str, d3pm.Corruption]:
    """Its name and the chain. Raises `Unsuited` if the model cannot take it."""
    if column.kind == "design":
        return "design", _designed(medium, design)
    name, usual = medium.usual(column.kind)
    return name, usual if column.schedule == "usual" else _rescheduled(medium, usual, column.schedule)


@lru_cache(maxsize=32)
def _rescheduled(medium: Medium, p: d3pm.Corruption, schedule: str) -> d3pm.Corruption:
    medium.require_any_noise()
    betas = designs.schedule(schedule, p.num_steps)[0]
    if isinstance(p, d3pm.Neighbours):
        return d3pm.Neighbours(graph=p.graph, betas=betas)
    if isinstance(p, d3pm.Absorbing):
        return d3pm.Absorbing(p.num_states, betas, state=p.state, mask=p.mask is not None)
    return type(p)(p.num_states, betas)  # type: ignore[arg-type]


@lru_cache(maxsize=16)
def _designed(medium: Medium, design: Design) -> d3pm.Corruption:
    medium.usual("uniform")  # which a denoiser of masks alone refuses
    medium.require_any_noise()
    if medium.ordered:
        if not len(design.matrix) <= medium.num_states <= MAX_GAUSSIAN:
            raise Unsuited(f"A design does not fit this model's {medium.num_states:,} states.")
        return designs.build(design, medium.num_states)[0]
    if design.matrix or design.uniform + design.absorbing == 0:
        raise Unsuited("Unordered states take only a design's uniform and absorbing parts, and this one has neither.")
    betas, size = designs.betas(design)[0], medium.num_states
    if not design.absorbing:
        return d3pm.Uniform(size, betas)
    return d3pm.MaskUniform(size + 1, betas, mask_share=design.absorbing / (design.uniform + design.absorbing))


@lru_cache(maxsize=64)
def information(medium: Medium, p: d3pm.Corruption) -> tuple[np.ndarray, np.ndarray]:
    """Times, and the share of a position's information that is left at each."""
    return d3pm.schedules.information_curve(p, medium.marginal)
