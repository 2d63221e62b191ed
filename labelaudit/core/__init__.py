"""Errors, settings, progress and file writes that every layer shares."""
