"""The code behind tools/emulate."""
