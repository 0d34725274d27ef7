"""Cluster API: real custom resources, and a stand-in for the controllers that act on them."""

from .management import RBAC, Management

__all__ = ["RBAC", "Management"]
