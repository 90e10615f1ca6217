"""Settings for the console, the HTTP API and webhooks."""

import re
from typing import Annotated, Literal, Self, get_args

from pydantic import BeforeValidator, Field, IPvAnyNetwork, model_validator

from sequela.config.section import Port, Section, is_loopback, listed, lower
from sequela.config.tls import ListeningTls

Event = Literal["ready", "held", "stalled"]

_HOST = r"https?://[^/\s?#]+"


class Webhook(Section):
    name: str = Field(min_length=1)
    url: str = Field(repr=False)
    events: Annotated[tuple[Annotated[Event, BeforeValidator(lower)], ...], BeforeValidator(listed)] = get_args(Event)
    secret: str | None = Field(None, repr=False)
    timeout_s: float = Field(10, gt=0, le=60)

    @model_validator(mode="after")
    def _can_be_called(self) -> Self:
        # Checked here and not by field, since a field's error would quote these secrets.
        if not re.fullmatch(rf"{_HOST}\S*", self.url):
            raise ValueError("url must start with https:// or http:// and a host, and hold no space")
        if self.secret is not None and not re.fullmatch(
            r"(whsec_)?([A-Za-z0-9+/]{4}){8,}[A-Za-z0-9+/=]{0,4}", self.secret
        ):
            raise ValueError("secret must be 24 or more random bytes in base64, as from `openssl rand -base64 32`")
        return self


class Web(Section):
    host: str = "127.0.0.1"
    port: Port = 8080
    url: str | None = Field(None, pattern=rf"^{_HOST}/?$")
    tls: ListeningTls | None = None
    allow_plain_http: bool = False
    proxies: Annotated[tuple[IPvAnyNetwork, ...], BeforeValidator(listed)] = ()
    idle_minutes: float = Field(60, ge=1)
    max_upload_mb: int = Field(4096, ge=1)
    stalled_after_s: float = Field(900, gt=0)
    webhooks: tuple[Webhook, ...] = ()

    @model_validator(mode="after")
    def _is_private(self) -> Self:
        if not (self.tls or self.allow_plain_http or is_loopback(self.host)):
            raise ValueError(
                f"host {self.host!r} is open to other machines, where plain HTTP would expose passwords and patients. "
                "Give a certificate and a key under [web.tls]; or, behind a proxy that adds HTTPS, "
                "set allow_plain_http = true"
            )
        if len({webhook.name for webhook in self.webhooks}) < len(self.webhooks):
            raise ValueError("two webhooks have one name; give each its own")
        return self

    @property
    def address(self) -> str:
        """How links to the console start."""
        host = {"0.0.0.0": "localhost", "::": "localhost"}.get(self.host, self.host)
        own = f"{'https' if self.tls else 'http'}://{f'[{host}]' if ':' in host else host}:{self.port}"
        return (self.url or own).rstrip("/")
