"""Plans that a person added up or set side by side."""
