"""The SQL types of the domain's structs, whose fields are named and ordered as their columns are."""

import msgspec
from msgspec import inspect

_SQL_TYPES: dict[type, str] = {
    inspect.BoolType: "boolean",
    inspect.BytesType: "bytea",
    inspect.FloatType: "float8",
    inspect.IntType: "bigint",
}


def column_types(shape: type[msgspec.Struct]) -> dict[str, str]:
    described = inspect.type_info(shape)
    assert isinstance(described, inspect.StructType)
    return {field.name: _sql_type(field.type) for field in described.fields}


def _sql_type(kind: inspect.Type) -> str:
    if isinstance(kind, inspect.UnionType):
        kind = next(member for member in kind.types if not isinstance(member, inspect.NoneType))
    return _SQL_TYPES.get(type(kind), "text")
