"""From the options to the loop's four parts: a plan, a predictor, a sampler and a way to describe each state."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import count

import torch
from torch import Tensor

from .. import checks, schedules
from ..corruptions.products import walking
from ..denoisers import Denoiser, Query, Reusing
from ..draws import FEW, Streams, precise, uniform
from ..kernels import mode
from . import samplers, steering
from .loop import Frame, reverse_process
from .options import Options
from .plans import Plan, Setup, Unmasking, UntilSettled
from .samplers import Sampler, Step
from .skipping import Skipping, ancestral_unless_empty, ancestral_where_unsettled

Logits = Callable[[Query, Tensor | None], Tensor]  # the joint form's, over all states, given those that are permitted


class Chain:
    """One reverse trajectory, as an iterator of frames. Its options are checked before any step is taken."""

    def __init__(
        self, start: Query, denoiser: Denoiser, logits: Logits, ordered: bool, options: Options, generator: Streams
    ) -> None:
        p, mask = start.corruption, denoiser.mask(start.corruption)
        if options.unmasking and (p.sink is None or not p.shared):
            raise ValueError(f"{options.unmasking[0]} needs a corruption that absorbs positions at random, got {p}")
        if options.spread != 1 and not ordered:
            raise ValueError("spread is for ordered states, such as a picture's levels. Try temperature or top_p")
        assert isinstance(start.t, int)
        times = schedules.time_grid(p, start.t, options.steps, options.grid)
        self.size, self.steps = p.num_states, len(times) - 1
        permitted = steering.permitted(options.allowed, options.banned, start.xt, p.num_states, mask)
        start, free = _with_known(start, options, permitted)
        rank_noise = uniform(free, generator)  # drawn even if unused, so that no option shifts the steps' numbers
        drawing = partial(_draw, options=options, valid=start.condition.valid)
        setup = Setup(start, free, times, options.correctors, generator, drawing)
        if options.unmasking and mask != p.sink:
            # A visible pixel says that it is not grey. To mask it again would lose that, and count grey twice.
            setup = replace(setup, free=free & (start.xt == p.sink), tell_known=denoiser.heeds_known)

        self.plan = _plan(setup, options)
        predict = partial(_predict, logits=logits, permitted=permitted, temperature=options.temperature)
        sampler = _sampler(self.plan, options, rank_noise if ordered else None)
        describe = partial(_frame, plan=self.plan, guesses=options.guesses, ordered=ordered, gaps=permitted is not None)
        self._frames = reverse_process(self.plan, predict, sampler, describe)

    def __iter__(self) -> "Chain":
        return self

    def __next__(self) -> Frame:
        with torch.no_grad(), walking(self.steps, self.size):
            return next(self._frames)


def _with_known(start: Query, options: Options, permitted: Tensor | None) -> tuple[Query, Tensor]:
    """The start with its known states put in, and the positions that are free to move."""
    p, x, valid = start.corruption, start.xt, start.condition.valid
    log_evidence = p.log_evidence(x, start.t)
    # A state that the noise cannot have produced, such as a visible token at T, was put there to be kept.
    kept = log_evidence.amax(-1).isneginf()
    if options.known is not None:
        known = checks.integers("known", torch.as_tensor(options.known), -1, p.num_states - 1)
        known = checks.broadcast("known", known.to(x.device), x.shape)
        x, kept = known.where(known >= 0, x), kept | (known >= 0)
    free = ~kept if valid is None else ~kept & valid
    if permitted is not None:
        origins = log_evidence.isfinite()
        if (free & (origins.sum(-1) > 1) & ~(origins & permitted).any(-1)).any():
            name = "banned" if options.allowed is None else "allowed"
            raise ValueError(f"{name} leaves some position no state that could have produced xt")
    if options.known is not None or (kept.is_cpu and kept.any()):
        start = replace(start, xt=x, condition=replace(start.condition, known=kept))
    return start, free


def _plain(start: Query, options: Options) -> bool:
    """Whether the step treats each position by itself, so that some can be skipped. A GPU would wait to find them."""
    alone = options.sampler is None and options.reward is None and not options.unmasking
    return alone and start.corruption.shared and start.xt.is_cpu


def _plan(setup: Setup, options: Options) -> Plan:
    if options.gridless:
        return UntilSettled(setup)
    if options.unmasking:
        return Unmasking(setup)
    if _plain(setup.start, options) and not options.guesses:
        return Skipping(setup)
    return Plan(setup)


def _sampler(plan: Plan, options: Options, rank_noise: Tensor | None) -> Sampler:
    if options.sampler is not None:
        return partial(_checked, sampler=options.sampler)
    if not options.unmasking:
        many = plan.x.numel() * plan.p.num_states > FEW  # among few, finding the unsettled costs more than it saves
        return (
            ancestral_where_unsettled
            if options.guesses and many and _plain(plan.setup.start, options)
            else ancestral_unless_empty
        )
    name = "confidence" if options.order == "random" and options.threshold is not None else options.order
    order = samplers.own_order(name) if callable(name) else samplers.ORDERS[name]
    if rank_noise is not None and name in samplers.BY_CERTAINTY:
        order = samplers.with_rank_noise(order, rank_noise)
    if options.threshold is not None:
        return partial(samplers.by_threshold, order=order, threshold=options.threshold, block=options.block)
    if not options.gridless:
        return partial(samplers.by_schedule, order=order, remask=options.remask)
    masks = plan.masked.reshape(len(plan.x), -1).sum(1)
    each = (
        torch.full_like(masks, options.reveal)
        if options.reveal
        else (masks / max(len(plan.setup.times) - 1, 1)).ceil().long()
    )
    return partial(samplers.by_count, order=order, count=each, block=options.block)


def _checked(belief: Tensor, step: Step, sampler: Sampler) -> Tensor:
    p, name = step.corruption, "what sampler gives"
    xs = checks.shape(
        name, checks.integers(name, sampler(belief, step), samplers.MASKED, p.num_states - 1), step.x.shape
    )
    return checks.integers(
        name, xs if p.sink is None else xs.masked_fill(xs == samplers.MASKED, p.sink), 0, p.num_states - 1
    )


def _predict(query: Query, logits: Logits, permitted: Tensor | None, temperature: float) -> Tensor:
    found = logits(query, permitted if permitted is None or permitted.ndim == 1 else query.chosen(permitted))
    # A high temperature brings up chances from below float32's range.
    return found.to(precise(found.device)) if temperature > 1 else found


def _draw(belief: Tensor, step: Step, options: Options, valid: Tensor | None) -> Tensor:
    def drawn(u: Tensor) -> Tensor:
        x0 = steering.draw(belief, u, options.temperature, options.top_p)
        if options.spread == 1:
            return x0
        return steering.narrowed(x0, belief, options.spread, step.x, step.corruption.spiked)

    if options.reward is None:
        return drawn(step.v)
    given = _padded(step.x, valid)
    candidates = [drawn(uniform(step.x, step.generator)).where(step.free, given) for _ in range(options.candidates)]
    return steering.weighed(candidates, options.reward, step.generator).clamp_min(0)


def _frame(belief: Tensor | None, plan: Plan, guesses: bool, ordered: bool, gaps: bool) -> Frame:
    """The guess is the belief's mode, or its mean if the states are ordered."""
    valid = plan.setup.start.condition.valid
    x = _padded(plan.x, valid)
    if belief is None or not guesses:
        return Frame(plan.t, x, x)
    if ordered:
        return Frame(plan.t, x, _mean(belief, gaps).where(plan.free, x))
    chance, state = mode(belief)
    return Frame(plan.t, x, state.where(plan.free, x), _padded(chance.where(plan.free, 1), valid))


def _padded(values: Tensor, valid: Tensor | None) -> Tensor:
    return values if valid is None else values.where(valid, -1)


def _mean(belief: Tensor, gaps: bool) -> Tensor:
    """With `gaps` in the states that are permitted, the nearest of them to the mean."""
    mean = steering.mean_level(belief)
    if not gaps:
        return mean.round_().long()
    levels = torch.arange(belief.shape[-1], dtype=belief.dtype, device=belief.device)
    return (levels - mean[..., None]).abs_().masked_fill_(belief == 0, math.inf).argmin(-1)


def in_step(chains: Sequence[Chain], shared: Reusing, times: Sequence[Sequence[int]] | None) -> Iterator[list[Frame]]:
    """A frame of every chain at each tick. Their `shared` denoiser is asked for all at once, and remembers.

    `times` gives each chain's time at each tick. Where one repeats, that chain waits.
    """
    frames: dict[Chain, Frame] = {}
    for tick in count() if times is None else range(len(times[0])):
        due = [c for i, c in enumerate(chains) if times is None or not tick or times[i][tick] != times[i][tick - 1]]
        moving = [chain for chain in due if chain.plan.step is not None]
        with walking(max(chain.steps for chain in chains), chains[0].size):
            shared.predict([chain.plan.query for chain in moving if chain.plan.query.wants_any])
        for chain in due:
            frames[chain] = next(chain, None) or frames[chain]
        yield [frames[chain] for chain in chains]
        if times is None and not moving:
            return
