"""Risks worked out from the published equations apart from this code, to hold the model files to."""

NO_RISK_FACTORS = {
    "lung_comorbidity": "no",
    "tumour_location": "upper",
    "age": "50",
    "sequential_chemotherapy": "no",
    "smoking": "never",
    "baseline_dry_mouth": "none",
}
_ADVERSE = {"lung_comorbidity": "yes", "tumour_location": "lower", "age": "70", "sequential_chemotherapy": "yes"}
_MILD = {"baseline_dry_mouth": "mild"}

# The dose terms in Gy, a label for the factors, the factors, and the probability.
CHECK_VALUES: dict[str, list[tuple[tuple[float, ...], str, dict[str, str], float]]] = {
    "lung-quantec-2010": [((20,), "", {}, 0.2059)],
    "lung-appelt-2014": [
        ((20,), "", {}, 0.1200),
        ((20,), ", current smoker", {"smoking": "current"}, 0.0779),
        ((20,), ", four adverse factors", _ADVERSE, 0.6059),
    ],
    "lung-seppenwoolde-2003": [((20,), "", {}, 0.1716)],
    "parotid-dijkema-2010": [((25,), "", {}, 0.1753), ((30,), "", {}, 0.2675)],
    "xerostomia-beetz-2012": [((26,), "", {}, 0.4450), ((26,), ", mild baseline", _MILD, 0.6222)],
    "xerostomia-lipp-2.2": [((30, 20, 50), "", {}, 0.4027), ((30, 20, 50), ", mild baseline", _MILD, 0.5252)],
}
