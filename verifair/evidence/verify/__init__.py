"""Carries out `verify`: checks the claims of stored evidence, or of a certificate about poisoning."""
