"""End-to-end tests, which use the product as a person would: through its command line, its pages and its tools."""
