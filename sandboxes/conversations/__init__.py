"""Reads the conversation in the requests and replies that pass through the gateway, whatever agent sent them.

`formats` gives each API's messages in one form, and `recorder` writes them as a transcript.
"""
