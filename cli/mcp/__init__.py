"""An MCP server on stdio. It is a client of the node's HTTP API, as one agent."""
