"""What every metric is built from: base classes, options, outcomes and the registry."""
