"""A worker's logging: one JSON object a line, on stderr."""

import json
import logging
from contextvars import ContextVar
from datetime import UTC, datetime

from tdtstream.core.decision import iso

_STANDARD = {*vars(logging.makeLogRecord({})), "message"}

STAGE: ContextVar[str] = ContextVar("stage")
"""The stage that this thread runs, if the process runs several stages."""


class JsonLines(logging.Formatter):
    """Formats a log record as JSON. Each item of the record's `extra` becomes a field."""

    def __init__(self, stage: str, worker: str) -> None:
        super().__init__()
        self._stage, self._worker = stage, worker

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": iso(datetime.fromtimestamp(record.created, UTC)),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            "stage": STAGE.get(self._stage),
            "worker": self._worker,
            **{name: value for name, value in vars(record).items() if name not in _STANDARD},
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


def configure_logging(stage: str, worker: str) -> None:
    """Set up logging. The Kafka client's log is silenced: it logs every retry, and the loop reports the outcome."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines(stage, worker))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(capture=True)
    logging.getLogger("kafka").propagate = False
    for ours in ("tdtstream", __package__):
        logging.getLogger(ours).setLevel(logging.INFO)
