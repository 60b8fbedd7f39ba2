"""Every module here is imported, and registers the groups of rows that it builds; see `registry`."""
