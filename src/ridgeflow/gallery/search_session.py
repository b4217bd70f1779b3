"""The state of a search in one shard: `shards` opens it, and the stages of `search` fill it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from sqlite3 import Connection
from typing import NamedTuple

from ridgeflow.gallery.storage.snapshot import Snapshot
from ridgeflow.gallery.storage.store import Store
from ridgeflow.index.base import Neighbors
from ridgeflow.types.arrays import Mask
from ridgeflow.types.template import Template


class SearchFilter(NamedTuple):
    """The allowed `fingers`, the allowed `patterns` as a bit set, and for each shard the last print id to exclude.

    An empty or zero field allows every print.
    """

    fingers: tuple[int, ...] = ()
    patterns: int = 0
    since: tuple[int, ...] = ()


class SearchProbe(NamedTuple):
    """A probe's template, and the filter for the prints that it is compared with."""

    template: Template
    filter: SearchFilter = SearchFilter()


@dataclass(eq=False)
class ShardSearchSession:
    """One snapshot of a shard, and the intermediate results of the stages. `rankings` is keyed by probe index.

    A probe has one ranking for each `PrintClass`.
    """

    store: Store
    connection: Connection
    snapshot: Snapshot
    shard_index: int
    probes: Sequence[SearchProbe] = ()
    filter_masks: dict[SearchFilter, Mask | None] = field(default_factory=dict)
    rankings: dict[int, list[Neighbors]] = field(default_factory=dict)
