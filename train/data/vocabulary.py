"""A text codec made for a corpus."""

import io
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from sentencepiece import SentencePieceTrainer

from d3pm.codecs import CharacterCodec, PieceCodec
from d3pm.codecs.text import UNKNOWN, tidy

from ..recipe import Recipe
from . import text
from .folders import Part

STATES = 8192
SAMPLE_BYTES = 20_000_000  # a vocabulary is learnt from about so much, taken evenly through the corpus


def codec(root: Path, recipe: Recipe) -> CharacterCodec | PieceCodec:
    if recipe.tokens == "letters":
        return CharacterCodec(recipe.length)
    chosen = text.files(root, "train")
    if not any(text.lines(chosen)):
        raise ValueError(f"{root} has nothing in its train split")
    if recipe.tokens == "characters":
        counts = Counter(chain.from_iterable(map(tidy, text.lines(chosen))))
        common = (c for c, _ in counts.most_common() if c not in (" ", UNKNOWN))
        alphabet = "".join(sorted(islice(common, (recipe.states or STATES) - 2)))
        return CharacterCodec(recipe.length, f" {alphabet}{UNKNOWN}", verbatim=True)
    sample = list(_sample(chosen))  # read here, since SentencePiece would garble a broken file's message
    proto = io.BytesIO()
    try:
        SentencePieceTrainer.train(
            sentence_iterator=iter(sample),
            model_writer=proto,
            model_type="bpe",
            vocab_size=recipe.states or STATES,
            hard_vocab_limit=False,
            byte_fallback=True,
            normalization_rule_name="identity",
            max_sentence_length=8 * text.CHUNK,
            bos_id=-1,
            eos_id=-1,
            minloglevel=2,
        )
    except (RuntimeError, ValueError) as error:
        raise ValueError(f"No vocabulary could be made; try more `states`. {str(error).rpartition('] ')[2]}") from None
    return PieceCodec(proto.getvalue(), recipe.length)


def _sample(chosen: Part) -> Iterator[str]:
    stride = 1 + sum(path.stat().st_size for path in chosen.files) // SAMPLE_BYTES
    return map(tidy, islice(text.lines(chosen), 0, None, stride))
