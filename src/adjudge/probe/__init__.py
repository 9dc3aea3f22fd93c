"""Harmless probes for the failures that teams test an application for before release."""

from adjudge.probe.run import probe_application

__all__ = ["probe_application"]
