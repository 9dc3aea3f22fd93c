"""Doors from other tools. Each imports its tool only when it is used."""
