"""All of SQL: the two databases, the schema, and the queries by subject."""
