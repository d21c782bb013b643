"""The Gradio page. It knows `d3pm`, and not `train`."""

import os

# torch's threads would spin for milliseconds between operations, on cores that the browser and other jobs need.
os.environ.setdefault("GOMP_SPINCOUNT", "30000")
