"""One JSON object a line on stderr."""

import json
import logging
from contextvars import ContextVar
from datetime import UTC, datetime

from tdtstream.core.decision import iso

_STANDARD = {*vars(logging.makeLogRecord({})), "message"}

STAGE: ContextVar[str] = ContextVar("stage")
"""The stage that this thread runs, in a process of several."""


class JsonLines(logging.Formatter):
    """Whatever is logged as `extra` becomes a field."""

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


def log_as(stage: str, worker: str) -> None:
    """The Kafka client is left out: it logs each retry, and the loop reports the outcome."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines(stage, worker))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(capture=True)
    logging.getLogger("kafka").propagate = False
    for ours in ("tdtstream", __package__):
        logging.getLogger(ours).setLevel(logging.INFO)
