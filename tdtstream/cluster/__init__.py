"""A cluster: tdtstream run as a service on Kafka and Redis. See docs/service.md."""

from tdtstream.cluster.facade import Cluster
from tdtstream.cluster.settings import ClusterSettings

__all__ = ["Cluster", "ClusterSettings"]
