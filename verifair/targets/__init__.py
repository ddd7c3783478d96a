"""From a TARGET and settings to a `Program`, through a frontend."""
