"""Fingerprint retrieval by orientation field (Jiang 2006).

Features (section II): `features` runs `segmentation`, `reference_point`, `orientation_vector` and `ridge_period`.
Distances (section III): `distances`, `distance_scan`, `weights`.
Retrieval (section IV): `feature_table`, `ranking`, `clusters`, `orientation_index`.
"""
