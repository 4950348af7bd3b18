"""A fake provider for tests and demonstrations. It speaks the real wire formats, and its model runs a list of commands.

Start with `provider`. `messages`, `responses`, `chat` and `gemini` build the replies in each format, and `aws_frames`
frames them for Bedrock. `tool_calls` and `text_protocols` fit a command to the client, and `failures` holds the
providers' real errors. This package may import `gateway`, `providers` and `network`.
"""
