"""Time the page's jobs as it streams them, beside their network calls alone: python -m benchmarks.page"""

import json
import time
from typing import Any

from app.jobs import Worker, chunks
from app.playground import Playground
from app.requests import SENTENCE


def main() -> None:
    playground, in_networks = Playground(), [0.0]

    def clock(sign: int) -> None:
        in_networks[0] += sign * time.perf_counter()

    for medium in (*playground.pictures.values(), *playground.texts.values()):
        medium.model.network.register_forward_pre_hook(lambda *_: clock(-1))
        medium.model.network.register_forward_hook(lambda *_: clock(1))
    worker = Worker(playground)
    opening = worker.opening.model_dump()
    bag, cat = (playground.picture(m).examples[n].flatten().tolist() for m, n in (("", "bag"), ("cifar10", "cat")))
    colour = {"picture": cat, "picture_model": "cifar10", "text_model": "lm1b"}
    pixel = {"column": {"kind": "gaussian"}, "medium": "picture", "s": 270, "t": 282, "x": bag, "clean": 0, "index": 0}
    jobs: dict[str, tuple[str, dict[str, Any]]] = {
        "The opening comparison, at start-up": ("compare", opening),
        "The same for each later visitor": ("compare", opening),
        "Another picture": ("compare", {"picture": bag}),
        "A depth not used before": ("compare", {"picture": bag, "depth": 1000}),
        "`cifar10` and `lm1b`": ("compare", colour),
        "With the default design as a fourth column": (
            "compare",
            {"picture": bag, "columns": [*opening["columns"], {"kind": "design"}]},
        ),
        "200 steps, 128 characters": (
            "compare",
            {"picture": bag, "steps": 200, "depth": 1000, "sentence": SENTENCE * 3},
        ),
        "One pixel's numbers": ("position", pixel),
        "The cost in bits": ("costs", {"picture": bag}),
        "A design's preview, K = 8": ("preview", {"design": {"band": 0.2}}),
        "The same at K = 256": ("preview", {"design": {"band": 0.2}, "states": 256}),
        "Eight pictures and four sentences": ("samples", {}),
    }
    print("| Job | First frames | All | Of which networks |\n|---|---|---|---|")
    for title, (name, request) in jobs.items():
        in_networks[0], start = 0, time.perf_counter()
        sent = [
            (time.perf_counter() - start, text) for text in chunks(worker.messages(name, json.dumps(request).encode()))
        ]
        if '"done"' not in sent[-1][1][-20:]:
            raise RuntimeError(sent[-1][1][-200:])
        first = next(seconds for seconds, text in sent if text)
        print(f"| {title} | {first:.2f} s | {sent[-1][0]:.2f} s | {in_networks[0]:.2f} s |")


if __name__ == "__main__":
    main()
