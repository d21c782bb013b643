"""A model as the page uses it."""

from .base import MAX_GAUSSIAN, Medium, Unsuited
from .pictures import EXAMPLES, Pictures
from .text import Text

__all__ = ["EXAMPLES", "MAX_GAUSSIAN", "Medium", "Pictures", "Text", "Unsuited"]
