"""The identifier of everything that determines a score."""

import hashlib
from functools import cache

from ridgeflow.matching.parameters import PARAMETERS
from ridgeflow.runtime.model_bundle import get_bundle

_REVISION = 4  # increment it when a change in the code of matching or scoring changes scores


def get_matcher_version() -> str:
    """Return 16 hexadecimal digits that identify the model bundle, the matching parameters and the code revision.

    Scores are comparable only if their matcher versions are equal.

    Raises
    ------
    ModelBundleError
        If the bundle fails verification.
    """
    return _hash_matcher(get_bundle().digest)


@cache
def _hash_matcher(bundle_digest: str) -> str:
    return hashlib.sha256(repr((_REVISION, bundle_digest, tuple(PARAMETERS))).encode()).hexdigest()[:16]
