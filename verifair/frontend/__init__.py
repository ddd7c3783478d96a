"""The interface between the core and the frontends, which turn a target into a `Program`."""
