"""`poisoning check`: exact costs of recourse on one training set, before and after poisoning."""
