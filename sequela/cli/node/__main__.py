"""One supervised process: `python -m sequela.cli.node PART LOG_LEVEL`.

The settings come as one line on standard input, where no other user can read their passwords. Standard output carries
READY, or else why the part cannot start.
"""

import os
import sys
import threading

from sequela.cli.node.logs import start_logging
from sequela.cli.node.parts import PARTS
from sequela.cli.node.supervisor import READY
from sequela.config import Settings
from sequela.engine.errors import InputError
from sequela.workflow.node import Node


def _end_with_the_supervisor() -> None:
    """The pipe closes however the supervisor ends. Stopping dead is safe: leases cover whatever was under way."""
    while os.read(sys.stdin.fileno(), 1):
        pass
    os._exit(1)


def main(part: str, log_level: str) -> None:
    start_logging(part, int(log_level))
    settings = Settings.model_validate_json(sys.stdin.buffer.readline())
    threading.Thread(target=_end_with_the_supervisor, daemon=True).start()
    answer = os.fdopen(os.dup(sys.stdout.fileno()), "w", encoding="utf-8")
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # what libraries print bypasses the log's filter

    def tell(text: str) -> None:
        with answer:
            answer.write(text)

    try:
        PARTS[part](Node.open(settings), lambda: tell(READY))
    except InputError as error:
        if answer.closed:
            raise
        tell(str(error))
        sys.exit(2)


if __name__ == "__main__":
    main(*sys.argv[1:])
