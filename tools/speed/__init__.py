"""The code behind tools/targets."""
