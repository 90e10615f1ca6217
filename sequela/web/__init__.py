"""The console and the HTTP API. Both only draw and parse: what happens is in `sequela.workflow`."""
