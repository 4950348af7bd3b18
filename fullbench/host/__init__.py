"""Everything through which Fullbench touches its machine or the network, with one module for each kind of access.

    processes, git             run a program, and run git
    http, remote_hosts, site   outbound HTTP, the hosts that users name, and this site's own address
    storage, s3_storage        durable files, named by their digests
    caches, cache_users        files that can be rebuilt, and scratch folders
    database, sqlite_file      whether the database exists, is up to date and is whole
    outages                    waiting for a database or a store that is down
    key_files                  the site's keys in the data folder

It has no models, and imports only `util` and `errors`.
"""
