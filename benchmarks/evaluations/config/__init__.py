"""From an evaluation's YAML file to its setups.

`evaluation_file.py` defines what the file may say, `matrix.py` expands its blocks into setups, and `step_resolver.py`
looks each step up in the catalogue. Of this app, the folder may import only `setup_descriptions.py`.
"""
