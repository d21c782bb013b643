"""Denoisers and output heads."""

from .base import EvidenceNetwork, Network
from .ddpm import DDPMNetwork
from .heads import direct_logits, logistic_mixture, truncated_logistic
from .image import ImageNetwork
from .maps import MapNetwork
from .refining import RefiningNetwork
from .t5 import T5Network
from .text import TextNetwork

# A checkpoint names its network by one of these keys, and can name nothing else.
ARCHITECTURES: dict[str, type[Network]] = {
    "unet": ImageNetwork,
    "refining": RefiningNetwork,
    "map": MapNetwork,
    "transformer": TextNetwork,
    "ddpm": DDPMNetwork,
    "t5": T5Network,
}

__all__ = [
    "ARCHITECTURES",
    "DDPMNetwork",
    "EvidenceNetwork",
    "ImageNetwork",
    "MapNetwork",
    "Network",
    "RefiningNetwork",
    "T5Network",
    "TextNetwork",
    "direct_logits",
    "logistic_mixture",
    "truncated_logistic",
]
