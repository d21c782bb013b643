"""Evidence-fed denoisers, and output heads."""

from .base import EvidenceNetwork
from .heads import direct_logits, logistic_mixture, truncated_logistic
from .image import ImageNetwork
from .text import TextNetwork

__all__ = ["EvidenceNetwork", "ImageNetwork", "TextNetwork", "direct_logits", "logistic_mixture", "truncated_logistic"]
