"""The MCP server at /mcp: the API's operations, as tools for a coding agent.

endpoint   from a POST to a response. It imports the others at the first request
protocol   JSON-RPC, by the `mcp` package
tools      the table: every tool, what it does to the data, and who may call it
tool       what one row of that table learns from its function's signature
arguments  from a call's JSON to checked shapes, with payloads kept byte for byte
reading    read tools that are more than one operation
writing    write tools that are more than one operation
results    from a reply to text that suits a model
curl       a delivery as a shell command
guide.md   what `get_docs` returns
"""
