"""jq, Lua and risky regular expressions, which run in child processes."""
