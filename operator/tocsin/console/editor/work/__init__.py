"""What the editor's worker processes do: all that parses, compiles or runs a draft."""
