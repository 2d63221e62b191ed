"""The server behind `labelaudit review`. Its page is the report's."""
