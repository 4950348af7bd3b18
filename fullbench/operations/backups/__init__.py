"""Backups: one zip file with the database's rows, the stored files and the data folder's own, and a file of keys.

Start at `create` and `restore`. `archive` defines the zip file and checks one, `tables` converts rows to and from
JSON, and `keys_file` keeps the keys apart. Within `operations`, it imports `doctor`, `install` and `secret_key`.
"""
