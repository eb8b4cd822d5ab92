"""A store as an agent's tools, and what runs an agent on them.

`__init__.pyi` lists the public interface. Each name loads on first use.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
