"""The accelerator checklist. `__main__.py` says how to run it."""
