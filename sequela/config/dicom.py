"""Settings for DICOM: the listener, who may call it, and where reports go."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, IPvAnyNetwork, model_validator

from sequela.config.section import AeTitle, LocalPath, Port, Section, is_loopback, listed, lower
from sequela.config.tls import ListeningTls, Tls

ReportForm = Literal["sr", "pdf", "sc"]


class Caller(Section):
    ae_title: AeTitle
    address: IPvAnyNetwork


class Peer(Section):
    """A DICOM receiver that this node calls."""

    ae_title: AeTitle
    host: str
    port: Port
    tls: Tls | None = None


class Dicom(Section):
    ae_title: AeTitle = "SEQUELA"
    host: str = "127.0.0.1"
    port: Port = 11112
    senders: tuple[Caller, ...] = ()
    readers: tuple[Caller, ...] = ()
    move_destinations: tuple[Peer, ...] = ()
    tls: ListeningTls | None = None
    max_associations: int = Field(16, ge=1, le=128)
    max_object_mb: int = Field(2048, ge=1, le=2048)
    timeout_s: float = Field(60, gt=0)

    @model_validator(mode="after")
    def _can_listen_safely(self) -> Self:
        if not self.senders and not is_loopback(self.host):
            raise ValueError(
                f"host {self.host!r} is open to other machines, so name who may send: "
                "add [[dicom.senders]] with an ae_title and an address"
            )
        return self


class Destination(Section):
    """A DICOM receiver, or a folder for PDFs."""

    name: str = Field(min_length=1)
    ae_title: AeTitle | None = None
    host: str | None = None
    port: Port | None = None
    send: Annotated[tuple[Annotated[ReportForm, BeforeValidator(lower)], ...], BeforeValidator(listed)] = (
        "sr",
        "pdf",
    )
    tls: Tls | None = None
    folder: LocalPath | None = None
    timeout_s: float = Field(30, gt=0, le=120)

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        address = (self.ae_title, self.host, self.port)
        if any((*address, self.tls)) if self.folder else not all(address):
            raise ValueError("give either ae_title, host and port, or else a folder")
        if not self.send:
            raise ValueError('send is empty; list any of "sr", "pdf" and "sc"')
        if self.folder and "send" in self.model_fields_set and self.send != ("pdf",):
            raise ValueError("a folder takes the PDF only; leave send out")
        return self

    @property
    def peer(self) -> Peer | None:
        return None if self.folder else Peer.model_validate(self, from_attributes=True)
