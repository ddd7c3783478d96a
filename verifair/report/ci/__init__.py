"""The results of a batch of checks, in the formats that CI systems read."""
