"""Policies: their files, their checking, and binding one to a target."""
