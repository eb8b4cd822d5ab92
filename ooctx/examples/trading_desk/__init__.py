"""A trading desk of separate processes: two analysts, a debate, risk, and then a plan.

Run `python -m ooctx.examples.trading_desk [FOLDER]`. `story.py` is what happens, `agents.py` who
does it, `roles.toml` what each may do, and `desk.proto` and `app.py` the schema with its hooks.
"""
