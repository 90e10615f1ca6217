"""Settings for the console and the HTTP API."""

from sequela.config.section import Port, Section


class Web(Section):
    port: Port = 8080
