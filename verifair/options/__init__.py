"""The options of each command, as frozen and typed values.

`fields` has the mechanism, and `kinds` the kinds of value. `concerns` declares the options that commands
share, and `commands` puts those together. `request` is what the code that loads a target gets of them.
"""
