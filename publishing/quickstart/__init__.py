"""Everything, from a repository to a signed page, through the same actions as the single commands."""
