"""The Gradio page. It knows `d3pm`, and not `train`."""
