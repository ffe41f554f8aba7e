"""One module for each command, named after it. `main.COMMANDS` registers them.

`--help` imports them all, so each imports heavy libraries only when it runs.
"""
