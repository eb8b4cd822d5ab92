"""Packs: walk a view, rank it, and write as much of it as the budget holds."""

from ooctx.context.pack.packer import pack
from ooctx.context.pack.request import Format, Pack, PackRequest
from ooctx.context.pack.tokenizer import Tokenizer

__all__ = ["Format", "Pack", "PackRequest", "Tokenizer", "pack"]
