# Alert rules for Workly. docs/on-call.md says what to do about each.
#
# They expect one scrape job per installation, with "workly" in its name. Queue and schedule gauges come
# from one server at a time, so each rule takes the max over servers and outlasts a change of leader.
groups:
  - name: workly-servers
    rules:
      - alert: WorklyDown
        expr: up{job=~".*workly.*"} == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "Workly at {{ $labels.instance }} does not answer scrapes."

      - alert: WorklyNoDispatcher
        expr: max by (job) (workly_dispatcher_is_leader) == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "No dispatcher leads: none is running, or none reaches the database."

      - alert: WorklyBrokerDown
        expr: workly_broker_up == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "Workly at {{ $labels.instance }} cannot reach Redis. Tasks are accepted, and wait."

      - alert: WorklyStalled
        expr: max by (job, source) (workly_stalled_seconds) > 60
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.source }} has been failing or waiting for {{ $value | humanizeDuration }}. The log has the cause."

      - alert: WorklyLogLinesDropped
        expr: increase(workly_log_lines_dropped_total[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "Nothing is reading the log of Workly at {{ $labels.instance }}, so lines are being dropped."

      - alert: WorklyOutboxBehind
        expr: max by (job) (workly_outbox_lag_seconds) > 60
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "Redis is {{ $value | humanizeDuration }} behind the database. It may be full."

      - alert: WorklyRebuildingOften
        expr: sum by (job) (increase(workly_rebuilds_total[1h])) > 3
        labels:
          severity: warning
        annotations:
          summary: "Redis keeps being rebuilt: it or Postgres keeps restarting or failing over."

      - alert: WorklyAttemptsLost
        expr: sum by (job) (rate(workly_attempts_total{outcome="lost"}[5m])) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Attempts keep being lost: dispatchers are dying, freezing or being stopped too soon."

  - name: workly-work
    rules:
      - alert: WorklyQueueBehind
        expr: |
          max by (job, workspace, queue) (workly_queue_oldest_due_age_seconds) > 600
            unless max by (job, workspace, queue) (workly_queue_paused + workly_queue_auto_paused) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "A task in {{ $labels.workspace }}/{{ $labels.queue }} has been due for {{ $value | humanizeDuration }}."

      - alert: WorklyQueueAutoPaused
        expr: max by (job, workspace, queue) (workly_queue_auto_paused) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Queue {{ $labels.workspace }}/{{ $labels.queue }} has paused itself, because its endpoint keeps failing."

      - alert: WorklyTasksFailing
        expr: |
          sum by (job, workspace, queue) (rate(workly_tasks_completed_total{state="failed"}[10m]))
            / sum by (job, workspace, queue) (rate(workly_tasks_completed_total[10m])) > 0.05
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the tasks in {{ $labels.workspace }}/{{ $labels.queue }} fail for good."

      - alert: WorklyScheduleFailing
        # increase() misses the step with which a series first appears, so the other two parts look for that:
        # for the first time, and again after a restart.
        expr: |
          sum by (job, workspace, schedule) (
            increase(workly_schedule_runs_total{state="failed"}[15m]) > 0
              or (
                workly_schedule_runs_total{state="failed"}
                  unless last_over_time(workly_schedule_runs_total{state="failed"}[1h] offset 15m)
              )
              or (
                (workly_schedule_runs_total{state="failed"} unless workly_schedule_runs_total offset 15m)
                  and on (job, instance) up offset 15m == 1
              )
          )
        labels:
          severity: warning
        annotations:
          summary: "A run of the schedule {{ $labels.workspace }}/{{ $labels.schedule }} has failed."

      - alert: WorklyWorkflowFailing
        expr: |
          sum by (job, workspace, workflow) (
            increase(workly_workflow_runs_total{status="failed"}[15m]) > 0
              or (
                (workly_workflow_runs_total{status="failed"} unless workly_workflow_runs_total offset 15m)
                  unless on (job, instance) up offset 15m == 0
              )
          )
        labels:
          severity: warning
        annotations:
          summary: "A run of the workflow {{ $labels.workspace }}/{{ $labels.workflow }} has failed."
