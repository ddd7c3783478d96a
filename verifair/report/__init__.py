"""Results as documents: HTML for a person, and SARIF and JUnit for a CI system."""
