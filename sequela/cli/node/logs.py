"""Logging that cannot hold patient details.

Our own messages name plans and jobs by number. Libraries quote the data that they stumble on, in log records, warnings
and exception texts. So only listed loggers are heard, and an exception shows as its type and where it was raised.
"""

import logging
import sys
import threading
import traceback
from types import TracebackType

# Celery and kombu see job ids only.
_HEARD = {"sequela": logging.INFO, "celery.worker.consumer": logging.WARNING, "kombu": logging.WARNING}


class _Private(logging.Filter):
    def filter(self, record: logging.LogRecord) -> bool:
        if any(f"{record.name}.".startswith(f"{name}.") and record.levelno >= level for name, level in _HEARD.items()):
            return True
        # That a library failed, and where, is worth knowing.
        record.msg, record.args = f"Error in {record.name}", None
        return record.levelno >= logging.ERROR and bool(record.exc_info) and not _is_network_fault(record)


def _is_network_fault(record: logging.LogRecord) -> bool:
    return record.name.startswith("pynetdicom") and bool(record.exc_info and isinstance(record.exc_info[1], OSError))


class _Formatter(logging.Formatter):
    def formatException(self, ei: tuple[type[BaseException] | None, BaseException | None, TracebackType | None]) -> str:
        error, lines, seen = ei[1], [], set()
        while error is not None and id(error) not in seen:
            seen.add(id(error))
            lines.append(f"  {type(error).__name__}, raised at")
            frames = traceback.extract_tb(error.__traceback__)
            lines += [f"    {frame.filename}:{frame.lineno} in {frame.name}" for frame in reversed(frames)]
            error = error.__cause__ or error.__context__
        return "\n".join(lines)


def start_logging(part: str, level: int = logging.INFO) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setLevel(level)
    handler.addFilter(_Private())
    handler.setFormatter(_Formatter(f"%(asctime)s %(levelname)-7s {part}: %(message)s", "%Y-%m-%d %H:%M:%S"))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("sequela").setLevel(level)
    logging.captureWarnings(True)

    def uncaught(error: BaseException | None) -> None:
        logging.getLogger("sequela").error("Unexpected fault", exc_info=error)

    sys.excepthook = lambda _kind, error, _trace: uncaught(error)
    sys.unraisablehook = lambda event: uncaught(event.exc_value)
    threading.excepthook = lambda event: uncaught(event.exc_value)
