"""Credits pay for sandboxes. Tokens go on the workspace's own bill with its provider."""
