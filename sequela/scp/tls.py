"""TLS for DICOM and the console: version 1.2 or newer, with the other side's certificate checked."""

import ssl

from sequela.config.tls import Tls
from sequela.engine.errors import InputError


def listening_context(tls: Tls) -> ssl.SSLContext:
    """With a `ca`, every caller must show a certificate that it signed."""
    context = _context(ssl.Purpose.CLIENT_AUTH, tls)
    context.verify_mode = ssl.CERT_REQUIRED if tls.ca else ssl.CERT_NONE
    return context


def calling_context(tls: Tls) -> ssl.SSLContext:
    """The peer's certificate must name its host. Without a `ca`, the system's authorities are trusted."""
    return _context(ssl.Purpose.SERVER_AUTH, tls)


def _context(purpose: ssl.Purpose, tls: Tls) -> ssl.SSLContext:
    files = str(tls.ca)
    try:
        context = ssl.create_default_context(purpose, cafile=tls.ca)
        if tls.certificate:
            files = f"{tls.certificate} with {tls.key}"
            context.load_cert_chain(tls.certificate, tls.key, password="")  # never prompt for one
    except OSError as error:
        cause = (
            "expected PEM, and a matching key with no password" if isinstance(error, ssl.SSLError) else error.strerror
        )
        raise InputError(f"Cannot use {files} for TLS: {cause}") from error
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    return context
