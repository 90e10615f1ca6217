"""The web process."""

import errno
import logging
import socket
from collections.abc import Callable

import uvicorn

from sequela.config import is_loopback
from sequela.config.web import Web
from sequela.engine.errors import InputError
from sequela.scp.tls import listening_context
from sequela.tasks.heartbeat import present
from sequela.web.app import create_app
from sequela.workflow.node import Node
from sequela.workflow.users import first_link

log = logging.getLogger(__name__)


def serve(node: Node, ready: Callable[[], None]) -> None:
    """Until SIGTERM."""
    web = node.settings.web
    server = http_server(node)
    with _listener(web) as listener, present(node.store, "web"):
        log.info("The console is at %s", web.address)
        if not web.tls and not is_loopback(web.host):
            log.warning("The console speaks plain HTTP on %s. Let only a proxy that adds HTTPS reach it", web.host)
        if link := first_link(node):
            log.warning("There is no administrator yet. This link makes one, and works once: %s", link)
        ready()
        server.run([listener])


def http_server(node: Node) -> uvicorn.Server:
    web = node.settings.web
    tls = listening_context(web.tls) if web.tls else None
    config = uvicorn.Config(
        create_app(node),
        ssl_context_factory=(lambda *_: tls) if tls else None,
        forwarded_allow_ips=[str(network) for network in web.proxies],
        access_log=False,  # addresses hold searches and invitations
        log_config=None,
        server_header=False,
        ws="none",
        timeout_graceful_shutdown=10,
    )
    return uvicorn.Server(config)


def _listener(web: Web) -> socket.socket:
    try:
        listener = socket.create_server(
            (web.host, web.port), family=socket.AF_INET6 if ":" in web.host else socket.AF_INET
        )
    except OSError as error:
        cause = "another program uses that port" if error.errno == errno.EADDRINUSE else error.strerror
        raise InputError(
            f"Cannot serve the console on {web.host}:{web.port}: {cause}. Set another host or port under [web]"
        ) from error
    # Connections inherit this. Without it, an answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
