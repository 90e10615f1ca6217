"""Draws an Assessment as a PDF, as DICOM objects and as figures. Computes nothing."""
