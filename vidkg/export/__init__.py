"""Writing a library out: to files, and to triple stores."""
