"""Send work to a receiver and wait for it: python enqueue.py [URL]"""

import sys

import workly

url = sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:8000/tasks"

with workly.Workly() as client:
    task = client.tasks.enqueue("bookings", url=url, payload={"order": 42}, idempotency_key="order-42")
    print(task.id, client.tasks.wait(task.id).state)

    # Each customer gets a lane, so that one with many orders does not delay the others.
    orders: list[workly.TaskSpec] = [
        {"url": url, "payload": {"order": number}, "lane": f"customer-{number % 3}"} for number in range(6)
    ]
    for result in client.tasks.enqueue_many("bookings", orders):
        print(result.task.id, client.tasks.wait(result.task.id).state)
