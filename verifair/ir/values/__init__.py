"""Python values whose parts are terms."""
