"""Settings for TLS, the same for DICOM and the console."""

from typing import Annotated, Self

from pydantic import AfterValidator, model_validator

from sequela.config.section import LocalPath, Section


class Tls(Section):
    """PEM files: our own certificate and key, and the authority that must have signed the other side's."""

    certificate: LocalPath | None = None
    key: LocalPath | None = None
    ca: LocalPath | None = None

    @model_validator(mode="after")
    def _has_both_or_neither(self) -> Self:
        if bool(self.certificate) != bool(self.key):
            raise ValueError("give certificate and key together")
        return self


def _can_listen(tls: Tls) -> Tls:
    if not tls.certificate:
        raise ValueError("to listen with TLS, give a certificate and a key")
    return tls


ListeningTls = Annotated[Tls, AfterValidator(_can_listen)]
