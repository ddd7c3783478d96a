"""Methods that evaluate a condition on chosen inputs or boxes, with no solver."""
