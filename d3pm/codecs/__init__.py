"""Pictures, text and arrays to integer states, and back."""

from .array import ArrayCodec
from .image import ImageCodec
from .pieces import PieceCodec
from .text import CharacterCodec, TextCodec

Codec = ImageCodec | CharacterCodec | PieceCodec | ArrayCodec

__all__ = ["ArrayCodec", "CharacterCodec", "Codec", "ImageCodec", "PieceCodec", "TextCodec"]
