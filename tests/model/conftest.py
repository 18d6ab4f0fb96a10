from tests.engine.conftest import (
    db,
    dialect,
    migrated_url,
    reused_database_url,
    shared_redis,
    world,
)

__all__ = ["db", "dialect", "migrated_url", "reused_database_url", "shared_redis", "world"]
