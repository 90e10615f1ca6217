"""Plans side by side, as a PDF and an SR."""
