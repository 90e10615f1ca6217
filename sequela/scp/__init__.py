"""DICOM on the wire."""
