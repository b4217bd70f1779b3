"""Alternative hypotheses about a probe, which are searched only after a miss: another scale, and the mirror image."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from ridgeflow.extraction.embedding import compute_embeddings
from ridgeflow.extraction.pose import estimate_pose
from ridgeflow.gallery.results import SearchResult
from ridgeflow.matching.mirroring import MIRROR_HINT, MIRRORING_PENALTY, mirror_template
from ridgeflow.matching.parameters import PARAMETERS
from ridgeflow.matching.rescaling import get_fallback_variants
from ridgeflow.runtime.diagnostics import collect_warnings
from ridgeflow.types.template import Template

BatchSearch = Callable[[Sequence[Template]], list[SearchResult]]


def search_with_rescaling(search: BatchSearch, templates: Sequence[Template]) -> list[SearchResult]:
    """Search `templates`, and treat the scale of one as unsure if it misses and would hit when rescaled.

    The reported scores are then those of `compare`, which deducts the rescaling penalty.
    """
    results = search(templates)
    for index, template in enumerate(templates):
        variants = get_fallback_variants(template, results[index].enrolled) if _is_miss(results[index]) else []
        if any(_would_hit(search, template, variant, PARAMETERS.rescaling_penalty) for variant in variants):
            (results[index],) = search([replace(template, scale_unsure=True)])
    return results


def find_mirror_hint(search: BatchSearch, probe: Template, result: SearchResult, name: str) -> str | None:
    """Return a warning if `result` has no hit but the mirror image of `probe` has one. It names no subject.

    Parameters
    ----------
    search : callable
        The search that gave `result`, for a list of templates.
    probe : Template
    result : SearchResult
    name : str
        Of the probe.
    """
    is_hit = _is_miss(result) and _would_hit(search, probe, mirror_template(probe), MIRRORING_PENALTY)
    return f"{name}: {MIRROR_HINT}" if is_hit else None


def _would_hit(search: BatchSearch, probe: Template, variant: Template, penalty: float) -> bool:
    """A new pose and embedding keep the depth of the search as small as that of `probe`."""
    if probe.embedding is not None and variant.texture is not None:
        pose = estimate_pose(variant.texture)
        embedding = compute_embeddings(variant.texture, variant.get_working_minutiae(), [pose])[0]
        variant = replace(variant, pose=pose, embedding=embedding)
    with collect_warnings():  # they would concern a search that the user did not ask for
        (result,) = search([variant])
    return any(candidate.hit and candidate.score - penalty >= result.threshold for candidate in result)


def _is_miss(result: SearchResult) -> bool:
    return len(result) > 0 and not any(candidate.hit for candidate in result)
