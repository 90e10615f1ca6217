"""Celery, the scheduler and the leases that keep jobs alive."""
