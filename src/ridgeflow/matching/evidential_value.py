"""The likelihood ratio of a comparison between two templates."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from ridgeflow.matching.matcher import select_mode
from ridgeflow.matching.prepared_template import prepare_template
from ridgeflow.scoring.likelihood_ratio import LikelihoodRatio, get_pair_quality, load_likelihood_ratio_model
from ridgeflow.types.arrays import Array
from ridgeflow.types.template import Template


def compute_likelihood_ratio(score: float, probe: Template, reference: Template) -> LikelihoodRatio | None:
    """Convert the score of one comparison to a likelihood ratio.

    Parameters
    ----------
    score : float
        The result of comparing `probe` with `reference`; not a fusion of several fingers.
    probe, reference : Template

    Returns
    -------
    LikelihoodRatio or None
        None if the model bundle has no curves for this kind of comparison.
    """
    model = load_likelihood_ratio_model(select_mode(prepare_template(probe), prepare_template(reference)))
    return model.compute_ratio(score, get_pair_quality(probe, reference)) if model else None


def compute_log10_ratios(
    scores: Array, templates: Sequence[Template], probe_indices: Array, reference_indices: Array
) -> Array:
    """Return the `log10` of `compute_likelihood_ratio` for many comparisons, or NaN where that is None.

    Parameters
    ----------
    scores : ndarray, shape (n,)
    templates : sequence of Template
    probe_indices, reference_indices : ndarray of int, shape (n,)
        The two templates of each comparison.
    """
    own_qualities = np.array([get_pair_quality(template, template) for template in templates])
    qualities = np.minimum(own_qualities[probe_indices], own_qualities[reference_indices])
    # Templates with equal keys are interchangeable in `select_mode`, so it runs once for each pair of keys.
    keys = [(template.texture is None, template.extractor, template.matching_mode) for template in templates]
    groups = [
        (prepare_template(template), np.array([key == group_key for key in keys]))
        for group_key, template in dict(zip(keys, templates, strict=True)).items()
    ]
    ratios = np.full(len(scores), np.nan)
    for (probe, is_probe), (reference, is_reference) in product(groups, groups):
        if model := load_likelihood_ratio_model(select_mode(probe, reference)):
            is_selected = is_probe[probe_indices] & is_reference[reference_indices]
            ratios[is_selected] = model.compute_log10_ratios(scores[is_selected], qualities[is_selected])
    return ratios
