"""Results as documents: HTML for a person, and Markdown, SARIF and JUnit (`ci`) for a CI system.

An HTML page is made from `records`, which are results as JSON. `figures` derives its tables from them,
`sentences` its finding, and `html` fills the `templates` with both.
"""
