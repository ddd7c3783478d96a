"""From a function's parameters to named inputs with domains, and back."""
