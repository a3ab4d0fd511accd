"""The study's chain, predicted from machine code."""
