"""Risk models: published equations, and models trained on a site's outcomes."""
