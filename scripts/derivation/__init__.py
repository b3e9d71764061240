"""Derives rows of the table of calls from the AWS provider's source. `derive_calls.py` is the command."""
