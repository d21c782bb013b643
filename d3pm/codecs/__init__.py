"""Pictures and text to integer states, and back."""

from .image import ImageCodec
from .text import CharacterCodec

Codec = ImageCodec | CharacterCodec

__all__ = ["CharacterCodec", "Codec", "ImageCodec"]
