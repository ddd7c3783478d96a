"""The small language of `--domain` and of conditions such as `--assume`. Nothing here calls `eval`."""
