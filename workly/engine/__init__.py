"""The engine, which takes a task from its enqueue to its end. docs/architecture.md has its rules and words.

The way of a task, in order:

    accept.py       commits new tasks. `matching.py` handles their idempotency and debounce keys
    offer.py        tells Redis of them
    claim.py        takes due tasks from Redis, under the leases that `leases.py` keeps
    start.py        opens their attempts in SQL, within the budget that `memory.py` keeps
    deliver.py      sends the requests. `opened.py` has what it keeps of each, and `transmit.py` signs it
    ahead.py        holds those that were started ahead of their slots. `postponing.py` takes attempts back
    replies.py      says how their replies are read, long ones within the budget of `result_memory.py`
    targets/        sends those that go through a target
    record.py       batches the results, and `results.py` writes them
    recycling.py    vacuums after many large tasks have ended
    suspension.py   checks the replies that wait for a signal, a group or a task
    detached/       keeps attempts open after their 202
    set_aside.py    keeps the results that cannot be written yet
    recover/        mends what a crash or the loss of Redis has left undone

What the steps share:

    transaction.py  writes transitions of tasks, and runs the reactions to them
    reaction.py     says what a reaction is. `reactions/` has groups, callbacks, ordered lanes and so on
    locks.py        what a transaction can lock, and in which order
    erasure.py      erases tasks for good, and scrubs their callbacks
    sync.py         makes Redis agree with SQL
    reporting.py    counts transitions, and logs attempts

What runs beside them:

    schedule.py     makes the runs of schedules
    publish.py      finds the targets that listen for an event. `event_keys.py` takes its idempotency key
    workflows/      starts the runs of workflows, and gives their steps tasks
    maintenance/    expiry, purging and retention, which one dispatcher does for all
    shards/         joins the shards of a Redis Cluster, so that the steps see one broker
    wiring.py       puts all of this together
    runtime/        loops, batching and caches, which know little of tasks
"""
