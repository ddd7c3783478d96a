"""Turns a target and a `Request` into a `Program`, through a frontend."""
