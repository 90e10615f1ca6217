"""The JSON API, under /api. It takes a token, or a signed-in browser."""
