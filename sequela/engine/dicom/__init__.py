"""From DICOM headers to plans, and from files to a checked case."""
