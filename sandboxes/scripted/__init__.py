"""A fake provider for tests and demonstrations. It speaks the real wire formats, and its model runs a list of commands.

Start with `provider`. `messages`, `responses` and `chat` build the replies in each format, `aws_frames` frames them
for Bedrock, and `failures` holds the providers' real errors. This package may import `gateway`, `providers` and
`network`.
"""
