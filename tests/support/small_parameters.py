"""Parameters that make every notebook small, for the tests that run them all."""

SMALL_PARAMETERS = {
    "per_class": 4,
    "controlled_per_class": 3,
    "rotations": [45.0],
    "scales": [],
    "illuminants": [],
    "batch_sizes": [1],
    "repeats": 1,
    "warm_up": 0,
    "classes": 4,
    "source_per_class": 3,
    "curve_images": 1,
    "control_per_class": 1,
    "observer_per_class": 3,
    "draws": 1,
    "probe_per_class": 4,
    "seeds": 2,
    "robustness_per_class": 3,
    "changes": {"rotation": [45]},
    "gpu": "cuda:99",
}


def reduce_synthesis(spec):
    sizes = {"size": 32} | {"portilla-simoncelli": {"scales": 2}}.get(spec["method"], {})
    if spec["method"] in ("gatys", "portilla-simoncelli"):
        sizes["iterations"] = [1, 2] if isinstance(spec.get("iterations"), list) else 2
    return spec | sizes


def reduce_parameters(parameters, **overrides):
    """Return the new values of those of a notebook's ``parameters`` that change."""
    changes = {key: value for key, value in (SMALL_PARAMETERS | overrides).items() if key in parameters}
    for key in parameters.keys() & {"sets", "curves"}:
        changes[key] = [reduce_synthesis(spec) for spec in changes.get(key, parameters[key])]
    return changes
