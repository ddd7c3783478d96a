"""From a TARGET and a `Request` to a `Program`, through a frontend."""
