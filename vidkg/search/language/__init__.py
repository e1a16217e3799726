"""Reading a search text into a request."""
