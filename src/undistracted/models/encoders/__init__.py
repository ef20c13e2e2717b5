"""Encoders of the project's own."""

INTERFACES = ()
