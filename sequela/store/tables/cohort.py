"""Stored features, outcomes and the site's models."""
