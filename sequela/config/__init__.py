"""The node's settings."""

from sequela.config.dicom import Destination, Dicom, ReportForm
from sequela.config.loading import load_settings, read_settings_file
from sequela.config.node import Settings
from sequela.config.section import is_loopback

__all__ = ["Destination", "Dicom", "ReportForm", "Settings", "is_loopback", "load_settings", "read_settings_file"]
