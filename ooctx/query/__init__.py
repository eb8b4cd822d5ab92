"""A read-only subset of openCypher.

- Parse: `lexer`, `grammar.lark`, `parser` and `builder` turn text into `syntax`.
- Bind: `patterns` and `expressions` check it against the schema, and compile it to closures.
- Plan: `planner`, `matching`, `seeks` and `projection` choose the steps.
- Run: `engine` pulls batches of rows, each a `frame`, through those steps, within `limits`.
"""

from ooctx.query.condition import Condition
from ooctx.query.describe import describe
from ooctx.query.engine import run
from ooctx.query.limits import Limits
from ooctx.query.result import Edge, Path, Result

__all__ = ["Condition", "Edge", "Limits", "Path", "Result", "describe", "run"]
