"""Sequela: a DICOM node that turns radiotherapy plans into toxicity risk reports."""

__version__ = "0.1.0"
