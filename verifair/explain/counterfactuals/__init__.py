"""Hill-climbing counterfactual explainers, and how a network can manipulate them (Slack et al., 2021)."""
