"""Logs as one JSON object a line, with no API key and no stored value."""

import json
import logging
import traceback
from datetime import UTC, datetime
from typing import Any

from ooctx.schema.message import Message
from ooctx.schema.schema import Schema
from ooctx_servers import keys
from ooctx_servers.gate import Gate


class JsonFormatter(logging.Formatter):
    """An exception's text may quote any value, so without `exception_text` it is left out."""

    def __init__(self, *, exception_text: bool = False) -> None:
        super().__init__()
        self.exception_text = exception_text

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": self._message(record),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and record.exc_info[1]:
            line["exception"] = self._exception(record.exc_info[1])
        return keys.PATTERN.sub("ooctx_(hidden)", json.dumps(line, default=str))

    def _message(self, record: logging.LogRecord) -> str:
        if self.exception_text or not (record.args and isinstance(record.args, tuple)):
            return record.getMessage()
        shown = (type(a).__name__ if isinstance(a, BaseException) else a for a in record.args)
        return str(record.msg) % tuple(shown)

    def _exception(self, error: BaseException) -> dict[str, Any]:
        frames = traceback.extract_tb(error.__traceback__)
        return {
            "type": type(error).__name__,
            **({"text": str(error)} if self.exception_text else {}),
            "stack": [f"{f.filename}:{f.lineno} in {f.name}: {f.line}" for f in frames],
        }


def start() -> JsonFormatter:
    """Send this process's logs and warnings to stderr."""
    handler, formatter = logging.StreamHandler(), JsonFormatter()
    handler.setFormatter(formatter)
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    return formatter


def configure(formatter: JsonFormatter, gate: Gate) -> None:
    """Apply the file's `[log]`. Other libraries stay at warnings: below that they log values."""
    settings = gate.config.log
    logging.getLogger("ooctx").setLevel(settings.level.upper())
    if settings.exception_text is None:
        formatter.exception_text = not any(_has_secrets(s.schema) for s in gate.stores.values())
    else:
        formatter.exception_text = settings.exception_text


def _has_secrets(schema: Schema) -> bool:
    """In the user's own types. Every schema has the built-in ones, on which no hook runs."""
    messages = (cls._codec.message for cls in schema.classes.values() if issubclass(cls, Message))
    own = (each for each in messages if not each.full_name.startswith("ooctx."))
    return any(field.options.sensitive for each in own for field in each.fields.values())
