"""The system on Kafka and Redis. See docs/service.md."""

from tdtstream.cluster.facade import Cluster
from tdtstream.cluster.settings import Settings

__all__ = ["Cluster", "Settings"]
