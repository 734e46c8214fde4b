"""The figures of Zhao et al., arXiv 2603.02680: Qwen2.5-3B in Isaac Gym."""

# General and precise rates in percent, by our method's name and the trial's key.
RATES = {
    "untuned": {
        "direction/straight": (31.62, 4.62),
        "distance/straight": (25.04, 0.04),
        "integrated/straight": (2.83, 0.02),
        "integrated/distance": (9.11, 0.44),
        "integrated/circle": (3.04, 0.42),
        "integrated/complex": (0.88, 0.02),
    },
    "twosome": {
        "direction/straight": (1.38, 0.08),
        "distance/straight": (19.00, 1.08),
        "integrated/straight": (0.46, 0.06),
    },
    "twosome_dr": {
        "direction/straight": (51.58, 17.38),
        "distance/straight": (15.12, 0.13),
        "integrated/straight": (24.58, 0.10),
    },
    "narcp": {
        "direction/straight": (96.79, 91.33),
        "distance/straight": (76.67, 60.83),
        "integrated/straight": (82.00, 61.46),
        "integrated/distance": (68.00, 48.05),
        "integrated/circle": (74.50, 22.38),
        "integrated/complex": (19.62, 1.08),
    },
}
BIAS = {"untuned": 0.05, "twosome": 0.186, "twosome_dr": 1.22, "narcp": 0.006}
# The ablation is a run of its own: general, precise and policy bias.
ABLATION = {
    "narcp": (82.54, 62.75, 0.008),
    "nar_only": (78.96, 57.67, 7.174),
    "cp_only": (6.71, 0.92, 0.025),
    "neither": (7.54, 0.02, 1.163),
}
