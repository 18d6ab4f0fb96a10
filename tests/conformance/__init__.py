"""Black-box tests of what clients of the reference server rely on, run against `dev` and `serve`.

Every case passes on the reference, so never weaken one. Statuses, error codes, fields and delivered
requests are checked; the wording of errors is not, and replies may carry extra fields.
"""
