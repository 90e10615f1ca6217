"""Surrogates of lung ventilation from CT, and the dose weighted by them."""
