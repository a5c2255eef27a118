"""What outlasts a conversation: learned facts, the user's instructions, and `AGENTS.md`."""

from .facts import Fact, FactStore
from .instructions import Instructions
from .recall import Memory, remember
from .search.embedding import (
    Embedder,
    EmbeddingError,
    EndpointEmbedder,
    LocalEmbedder,
    embedder_for,
)
from .search.index import StoreError

__all__ = [
    "Embedder",
    "EmbeddingError",
    "EndpointEmbedder",
    "Fact",
    "FactStore",
    "Instructions",
    "LocalEmbedder",
    "Memory",
    "StoreError",
    "embedder_for",
    "remember",
]
