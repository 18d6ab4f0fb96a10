version: 1

x-patient: &patient
  max_attempts: 12
  min_backoff_seconds: 10
  max_backoff_seconds: 3600

queues:
  emails:
    rate_per_second: 12.5
    max_concurrency: 10
    auto_pause:
      after_failures: 20

  webhooks:
    <<: *patient
    max_concurrency: 500
    standard_webhooks: true
    lanes:
      max_concurrency: 2
      auto_pause:
        after_failures: 5

  reports: # all defaults

schedules:
  nightly-report:
    cron: "0 3 * * *"
    timezone: Europe/Lisbon
    url: ${APP_URL:-http://127.0.0.1:8000}/reports/nightly
    headers:
      Authorization: Bearer ${REPORT_TOKEN:-local}
    payload:
      title: Relatório diário
      formats: [pdf, csv]
      pages: 40
