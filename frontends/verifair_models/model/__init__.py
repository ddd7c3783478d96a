"""Holds what is known of a trained model and its columns, in terms that no library owns."""
