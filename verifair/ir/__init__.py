"""The intermediate representation: terms, structured values, domains and programs."""
