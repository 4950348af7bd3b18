"""The docs agree with the product: their commands run, their tables are complete and their links lead somewhere."""
