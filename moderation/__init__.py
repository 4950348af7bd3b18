"""The staff's side: the Django admin."""
