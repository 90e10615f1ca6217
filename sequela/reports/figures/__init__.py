"""Matplotlib figures, drawn without pyplot so that any thread may ask for one."""
