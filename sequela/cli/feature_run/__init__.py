"""The work behind `sequela features`."""
