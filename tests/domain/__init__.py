"""Pure policy: tables, and seeded property tests."""
