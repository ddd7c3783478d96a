"""Reasoning about conditions that read trained models."""
