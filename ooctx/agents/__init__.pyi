from .toolset.approval import Quote as Quote
from .toolset.tool import Tool as Tool
from .toolset.tool import ToolResult as ToolResult
from .toolset.tools import Tools as Tools
from .toolset.tools import tools as tools
from .compaction import compact as compact
