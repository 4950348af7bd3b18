"""Sending the results of a user's own runs to a workspace on a server.

`sender.py` runs on the user's machine and `receiver.py` on the server. Of this app, the folder may import only
`run_records.py` and the models.
"""
