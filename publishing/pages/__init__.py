"""The signed-in pages of publishing: Publish, Creator profile, Add a model and Contribute.

`panels` adds publishing's sections to the pages of `benchmarks`. Each button calls one function of `actions` or
`community`. The pages that visitors see are in `publishing.public`. Only `urls` and `apps` import this package.
"""
