"""Counterfactual images for a frozen classifier, after GANterfactual (Mertes et al., 2022)."""
