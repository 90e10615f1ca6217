"""The science. Knows no network, database, queue or settings."""
