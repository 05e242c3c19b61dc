# Each alert has a section of docs/runbook.md. They assume one installation for each Prometheus.
groups:
  - name: tdtstream
    rules:
      - alert: TdtstreamStageDown
        expr: |
          absent(tdtstream_ready{stage="ingest"}) or absent(tdtstream_ready{stage="score"})
            or absent(tdtstream_ready{stage="notify"}) or absent(tdtstream_ready{stage="archive"})
        for: 3m
        labels: {severity: critical}
        annotations: {summary: "No {{ $labels.stage }} worker is running"}

      - alert: TdtstreamWorkerNotReady
        expr: min by (stage, instance) (tdtstream_ready) == 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "The {{ $labels.stage }} worker at {{ $labels.instance }} is not consuming"}

      - alert: TdtstreamRedisEmptied
        expr: max(tdtstream_store_emptied) == 1
        for: 1m
        labels: {severity: critical}
        annotations: {summary: Redis has lost its contents and the workers have stopped}

      - alert: TdtstreamPartitionStalled
        expr: max by (stage, partition) (tdtstream_lag_records > 0 and changes(tdtstream_offset[3m]) == 0)
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.stage }} is not moving on partition {{ $labels.partition }}"}

      - alert: TdtstreamLagGrowing
        expr: |
          sum by (stage) (tdtstream_lag_records) > 1000
            and deriv(sum by (stage) (tdtstream_lag_records)[10m:30s]) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.stage }} is falling further behind"}

      - alert: TdtstreamStoriesExpiring
        expr: max by (stage) (tdtstream_backlog_age_seconds) / min by (stage) (tdtstream_retention_seconds) > 0.5
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "What {{ $labels.stage }} has yet to read is past half of its topic's retention"}

      - alert: TdtstreamWireSilent
        expr: time() - max(max_over_time(tdtstream_last_record_timestamp_seconds{stage="ingest"}[30m])) > 1800
        labels: {severity: warning}
        annotations: {summary: No story has come in for 30 minutes}

      - alert: TdtstreamDeadLetters
        expr: sum by (stage) (increase(tdtstream_dead_letters_total[15m])) > 0
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.stage }} could not use some records"}

      # YES for each story, so that a busy hour or a backlog is no flood. With no history the usual share is 0.1.
      - alert: TdtstreamFloodOfYes
        expr: |
          sum(increase(tdtstream_decisions_total{decision="YES"}[15m])) > 100
            and sum(rate(tdtstream_decisions_total{decision="YES"}[15m]))
              / sum(rate(tdtstream_stories_total{stage="score"}[15m]))
              > 5 * (
                sum(rate(tdtstream_decisions_total{decision="YES"}[1d] offset 1h))
                  / (sum(rate(tdtstream_stories_total{stage="score"}[1d] offset 1h)) > 0)
                or vector(0.1)
              )
        for: 10m
        labels: {severity: warning}
        annotations: {summary: Five times the usual share of stories are matching}

      - alert: TdtstreamDeliveriesFailing
        expr: |
          sum by (endpoint) (rate(tdtstream_deliveries_total{outcome="failed"}[10m]))
            > sum by (endpoint) (rate(tdtstream_deliveries_total{outcome="delivered"}[10m]))
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Most attempts to reach {{ $labels.endpoint }} fail"}

      - alert: TdtstreamDeliveriesDead
        expr: max by (endpoint) (tdtstream_outbox_deliveries{state="dead"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "Alerts for {{ $labels.endpoint }} were given up"}

      - alert: TdtstreamFeedsAiling
        expr: |
          max by (state) (
            tdtstream_feeds{state=~"failing|gone|overdue|silent"}
              or label_replace(tdtstream_problems{kind=~"feed_.*"}, "state", "$1", "kind", "feed_(.*)")
          ) > 0
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "Some feeds are {{ $labels.state }}"}

      # These follow `tdtstream status`, for the service and for `tdtstream serve` alike.
      - alert: TdtstreamEndpointStuck
        expr: max by (kind) (tdtstream_problems{kind=~"endpoint_.*"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Alerts are not reaching an endpoint: {{ $labels.kind }}"}

      - alert: TdtstreamAlertsFileUnreadable
        expr: max by (kind) (tdtstream_problems{kind=~"alerts_file_unreadable"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Changes to the alerts file are not in force: {{ $labels.kind }}"}

      - alert: TdtstreamStageStuck
        expr: max by (kind) (tdtstream_problems{kind=~"stage_.*"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "A stage or a thread is not doing its work: {{ $labels.kind }}"}

      - alert: TdtstreamStorageFailing
        expr: max by (kind) (tdtstream_problems{kind=~"state_file_failing|redis_failing|kafka_failing"}) > 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "No story can be taken in: {{ $labels.kind }}"}

      - alert: TdtstreamDatabaseFailing
        expr: max by (kind) (tdtstream_problems{kind=~"database_failing"}) > 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "No alert is sent and no match is filed: {{ $labels.kind }}"}

      - alert: TdtstreamStorageAtRisk
        expr: max by (kind) (tdtstream_problems{kind=~"disk_nearly_full|redis_at_risk"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Storage is nearly full, or can lose data: {{ $labels.kind }}"}

      - alert: TdtstreamLossesUndismissed
        expr: max by (kind) (tdtstream_problems{kind=~"losses|dead_letters"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Something was lost or skipped, and nobody has dismissed it: {{ $labels.kind }}"}
