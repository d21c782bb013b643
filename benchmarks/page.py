"""Time a comparison as the page streams it, beside its network calls alone: python -m benchmarks.page"""

import time

from app import stream
from app.comparison import COLUMNS, DEPTH, SENTENCE, STEPS, Comparison, Playground
from app.pictures import EXAMPLES


def main() -> None:
    playground, in_networks = Playground(), [0.0]

    def clock(sign: int) -> None:
        in_networks[0] += sign * time.perf_counter()

    for model in playground.models.values():
        model.network.register_forward_pre_hook(lambda *_: clock(-1))
        model.network.register_forward_hook(lambda *_: clock(1))
    runs = {
        "Defaults, at start-up": (SENTENCE, STEPS, DEPTH),
        "Defaults again": (SENTENCE, STEPS, DEPTH),
        "A depth not used before": (SENTENCE, STEPS, 1000),
        "200 steps, 128 characters": (SENTENCE * 3, 200, 1000),
    }
    print("| Comparison | First frames | All | Of which networks |\n|---|---|---|---|")
    for name, (sentence, steps, depth) in runs.items():
        in_networks[0], start = 0, time.perf_counter()
        comparison = Comparison(playground, EXAMPLES["bag"], sentence, list(COLUMNS), steps, depth, 0)
        laps = [time.perf_counter() - start for _ in stream.chunks(comparison)]
        print(f"| {name} | {laps[0]:.1f} s | {laps[-1]:.1f} s | {in_networks[0]:.1f} s |")


if __name__ == "__main__":
    main()
