# promtool test rules deploy/prometheus/rules.test.yml. Each case has a look-alike that must stay quiet.
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: a stage with no worker, but not one that restarts
    interval: 1m
    input_series:
      - {series: 'tdtstream_ready{stage="ingest"}', values: 1 1 stale _ 1x10}
      - {series: 'tdtstream_ready{stage="score"}', values: 1 1 stale}
      - {series: 'tdtstream_ready{stage="notify"}', values: 1x14}
      - {series: 'tdtstream_ready{stage="archive"}', values: 1x14}
    alert_rule_test:
      - {eval_time: 3m, alertname: TdtstreamStageDown}
      - eval_time: 6m
        alertname: TdtstreamStageDown
        exp_alerts:
          - exp_labels: {severity: critical, stage: score}
            exp_annotations: {summary: No score worker is running}

  - name: a worker that stays unready, but not one that is starting
    interval: 1m
    input_series:
      - {series: 'tdtstream_ready{stage="score",instance="a"}', values: 0x10}
      - {series: 'tdtstream_ready{stage="score",instance="b"}', values: 1 1 1 1 0 0 0 1 1}
    alert_rule_test:
      - eval_time: 6m
        alertname: TdtstreamWorkerNotReady
        exp_alerts:
          - exp_labels: {severity: critical, stage: score, instance: a}
            exp_annotations: {summary: The score worker at a is not consuming}

  - name: an emptied Redis, once for all workers
    interval: 1m
    input_series:
      - {series: 'tdtstream_store_emptied{stage="ingest"}', values: 0 0 0 1 1 1}
      - {series: 'tdtstream_store_emptied{stage="score"}', values: 0 0 0 1 1 1}
    alert_rule_test:
      - {eval_time: 2m, alertname: TdtstreamRedisEmptied}
      - eval_time: 5m
        alertname: TdtstreamRedisEmptied
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: Redis has lost its contents and the workers have stopped}

  - name: a stalled partition, but not a busy or an idle one
    interval: 1m
    input_series:
      - {series: 'tdtstream_lag_records{stage="score",partition="0"}', values: 3x10}
      - {series: 'tdtstream_offset{stage="score",partition="0"}', values: 10 20 30x8}
      - {series: 'tdtstream_lag_records{stage="score",partition="1"}', values: 500x10}
      - {series: 'tdtstream_offset{stage="score",partition="1"}', values: 0+100x10}
      - {series: 'tdtstream_lag_records{stage="score",partition="2"}', values: 0x10}
      - {series: 'tdtstream_offset{stage="score",partition="2"}', values: 7x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: TdtstreamPartitionStalled}
      - eval_time: 9m
        alertname: TdtstreamPartitionStalled
        exp_alerts:
          - exp_labels: {severity: critical, stage: score, partition: "0"}
            exp_annotations: {summary: score is not moving on partition 0}

  - name: growing lag, but not a backlog that is being cleared or a small one
    interval: 1m
    input_series:
      - {series: 'tdtstream_lag_records{stage="score",partition="0"}', values: 0+100x30}
      - {series: 'tdtstream_lag_records{stage="score",partition="1"}', values: 0+100x30}
      - {series: 'tdtstream_lag_records{stage="ingest",partition="0"}', values: 90000-1000x30}
      - {series: 'tdtstream_lag_records{stage="notify",partition="0"}', values: 0+5x30}
    alert_rule_test:
      - eval_time: 25m
        alertname: TdtstreamLagGrowing
        exp_alerts:
          - exp_labels: {severity: warning, stage: score}
            exp_annotations: {summary: score is falling further behind}

  - name: stories about to expire, but not young ones or those kept for ever
    interval: 1m
    input_series:
      - {series: 'tdtstream_backlog_age_seconds{stage="ingest",partition="0"}', values: 400000x10}
      - {series: 'tdtstream_retention_seconds{stage="ingest"}', values: 604800x10}
      - {series: 'tdtstream_backlog_age_seconds{stage="score",partition="0"}', values: 3600x10}
      - {series: 'tdtstream_retention_seconds{stage="score"}', values: 604800x10}
      - {series: 'tdtstream_backlog_age_seconds{stage="notify",partition="0"}', values: 400000x10}
      - {series: 'tdtstream_retention_seconds{stage="notify"}', values: Inf Inf Inf Inf Inf Inf Inf}
    alert_rule_test:
      - eval_time: 6m
        alertname: TdtstreamStoriesExpiring
        exp_alerts:
          - exp_labels: {severity: critical, stage: ingest}
            exp_annotations: {summary: What ingest has yet to read is past half of its topic's retention}

  - name: a silent wire, but not one idle worker, even once the busy one has left
    interval: 1m
    input_series:
      - {series: 'tdtstream_last_record_timestamp_seconds{stage="ingest",instance="a"}', values: 0x80}
      - {series: 'tdtstream_last_record_timestamp_seconds{stage="ingest",instance="b"}', values: 0+60x40 stale}
    alert_rule_test:
      - {eval_time: 60m, alertname: TdtstreamWireSilent}
      - eval_time: 75m
        alertname: TdtstreamWireSilent
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: No story has come in for 30 minutes}

  - name: new dead letters, but not old ones
    interval: 1m
    input_series:
      - {series: 'tdtstream_dead_letters_total{stage="ingest"}', values: 0 0 1x30}
      - {series: 'tdtstream_dead_letters_total{stage="score"}', values: 4x32}
    alert_rule_test:
      - {eval_time: 25m, alertname: TdtstreamDeadLetters}
      - eval_time: 5m
        alertname: TdtstreamDeadLetters
        exp_alerts:
          - exp_labels: {severity: warning, stage: ingest}
            exp_annotations: {summary: ingest could not use some records}

  - name: a flood of YES
    interval: 1m
    input_series:
      - {series: 'tdtstream_stories_total{stage="score"}', values: 0+500x160}
      - {series: 'tdtstream_decisions_total{decision="YES"}', values: 0+10x120 1300+100x39}
    alert_rule_test:
      - {eval_time: 115m, alertname: TdtstreamFloodOfYes}
      - eval_time: 150m
        alertname: TdtstreamFloodOfYes
        exp_alerts: &flood
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Five times the usual share of stories are matching}

  - name: a flood of YES on the first day
    interval: 1m
    input_series:
      - {series: 'tdtstream_stories_total{stage="score"}', values: 0+100x30}
      - {series: 'tdtstream_decisions_total{decision="YES"}', values: 0+90x30}
    alert_rule_test:
      - {eval_time: 25m, alertname: TdtstreamFloodOfYes, exp_alerts: *flood}

  - name: ten times the stories and ten times the YES is no flood
    interval: 1m
    input_series:
      - {series: 'tdtstream_stories_total{stage="score"}', values: 0+500x120 65000+5000x39}
      - {series: 'tdtstream_decisions_total{decision="YES"}', values: 0+10x120 1300+100x39}
    alert_rule_test:
      - {eval_time: 150m, alertname: TdtstreamFloodOfYes}

  - name: failing deliveries, but not a short outage or an occasional failure
    interval: 1m
    input_series:
      - {series: 'tdtstream_deliveries_total{endpoint="down",outcome="failed"}', values: 0+2x30}
      - {series: 'tdtstream_deliveries_total{endpoint="down",outcome="delivered"}', values: 9x30}
      - {series: 'tdtstream_deliveries_total{endpoint="blip",outcome="failed"}', values: 0 5 6x28}
      - {series: 'tdtstream_deliveries_total{endpoint="blip",outcome="delivered"}', values: 0 0 0 1x27}
      - {series: 'tdtstream_deliveries_total{endpoint="flaky",outcome="failed"}', values: 0+1x30}
      - {series: 'tdtstream_deliveries_total{endpoint="flaky",outcome="delivered"}', values: 0+9x30}
    alert_rule_test:
      - {eval_time: 10m, alertname: TdtstreamDeliveriesFailing}
      - eval_time: 17m
        alertname: TdtstreamDeliveriesFailing
        exp_alerts:
          - exp_labels: {severity: warning, endpoint: down}
            exp_annotations: {summary: Most attempts to reach down fail}

  - name: dead deliveries, until they are sent again
    interval: 1m
    input_series:
      - {series: 'tdtstream_outbox_deliveries{endpoint="a",state="dead",instance="1"}', values: 0 2 2 2 0}
      - {series: 'tdtstream_outbox_deliveries{endpoint="a",state="dead",instance="2"}', values: 0 2 2 2 0}
      - {series: 'tdtstream_outbox_deliveries{endpoint="b",state="waiting",instance="1"}', values: 50x4}
    alert_rule_test:
      - {eval_time: 4m, alertname: TdtstreamDeliveriesDead}
      - eval_time: 3m
        alertname: TdtstreamDeliveriesDead
        exp_alerts:
          - exp_labels: {severity: critical, endpoint: a}
            exp_annotations: {summary: Alerts for a were given up}

  - name: a feed that goes on failing, but not one that is paused or fails once
    interval: 1m
    input_series:
      - {series: 'tdtstream_feeds{state="failing"}', values: 1x40}
      - {series: 'tdtstream_feeds{state="silent"}', values: 1 1 0x38}
      - {series: 'tdtstream_feeds{state="paused"}', values: 3x40}
      - {series: 'tdtstream_problems{kind="feed_gone"}', values: 1x40}
    alert_rule_test:
      - {eval_time: 20m, alertname: TdtstreamFeedsAiling}
      - eval_time: 35m
        alertname: TdtstreamFeedsAiling
        exp_alerts:
          - exp_labels: {severity: warning, state: failing}
            exp_annotations: {summary: Some feeds are failing}
          - exp_labels: {severity: warning, state: gone}
            exp_annotations: {summary: Some feeds are gone}

  - name: endpoint_failing that lasts, but not a brief problem or one that has cleared
    interval: 1m
    input_series:
      - {series: 'tdtstream_problems{kind="endpoint_failing"}', values: 1x7 0x3}
      - {series: 'tdtstream_problems{kind="endpoint_overdue"}', values: 0x5 1 0x5}
    alert_rule_test:
      - {eval_time: 1m, alertname: TdtstreamEndpointStuck}
      - {eval_time: 9m, alertname: TdtstreamEndpointStuck}
      - eval_time: 6m
        alertname: TdtstreamEndpointStuck
        exp_alerts:
          - exp_labels: {severity: critical, kind: endpoint_failing}
            exp_annotations: {summary: "Alerts are not reaching an endpoint: endpoint_failing"}

  - name: alerts_file_unreadable that lasts, but not a brief problem or one that has cleared
    interval: 1m
    input_series:
      - {series: 'tdtstream_problems{kind="alerts_file_unreadable"}', values: 1x7 0x3}
    alert_rule_test:
      - {eval_time: 1m, alertname: TdtstreamAlertsFileUnreadable}
      - {eval_time: 9m, alertname: TdtstreamAlertsFileUnreadable}
      - eval_time: 6m
        alertname: TdtstreamAlertsFileUnreadable
        exp_alerts:
          - exp_labels: {severity: warning, kind: alerts_file_unreadable}
            exp_annotations: {summary: "Changes to the alerts file are not in force: alerts_file_unreadable"}

  - name: stage_stopped that lasts, but not a brief problem or one that has cleared
    interval: 1m
    input_series:
      - {series: 'tdtstream_problems{kind="stage_stopped"}', values: 1x7 0x3}
      - {series: 'tdtstream_problems{kind="stage_behind"}', values: 0x5 1 0x5}
    alert_rule_test:
      - {eval_time: 1m, alertname: TdtstreamStageStuck}
      - {eval_time: 9m, alertname: TdtstreamStageStuck}
      - eval_time: 6m
        alertname: TdtstreamStageStuck
        exp_alerts:
          - exp_labels: {severity: critical, kind: stage_stopped}
            exp_annotations: {summary: "A stage or a thread is not doing its work: stage_stopped"}

  - name: state_file_failing that lasts, but not a brief problem or one that has cleared
    interval: 1m
    input_series:
      - {series: 'tdtstream_problems{kind="state_file_failing"}', values: 1x7 0x3}
      - {series: 'tdtstream_problems{kind="redis_failing"}', values: 0x5 1 0x5}
    alert_rule_test:
      - {eval_time: 1m, alertname: TdtstreamStorageFailing}
      - {eval_time: 9m, alertname: TdtstreamStorageFailing}
      - eval_time: 6m
        alertname: TdtstreamStorageFailing
        exp_alerts:
          - exp_labels: {severity: critical, kind: state_file_failing}
            exp_annotations: {summary: "No story can be taken in: state_file_failing"}

  - name: database_failing that lasts, but not one that is brief or has cleared
    interval: 1m
    input_series:
      - {series: 'tdtstream_problems{kind="database_failing"}', values: 1x7 0x3}
    alert_rule_test:
      - {eval_time: 1m, alertname: TdtstreamDatabaseFailing}
      - {eval_time: 9m, alertname: TdtstreamDatabaseFailing}
      - eval_time: 6m
        alertname: TdtstreamDatabaseFailing
        exp_alerts:
          - exp_labels: {severity: critical, kind: database_failing}
            exp_annotations: {summary: "No alert is sent and no match is filed: database_failing"}

  - name: disk_nearly_full that lasts, but not a brief problem or one that has cleared
    interval: 1m
    input_series:
      - {series: 'tdtstream_problems{kind="disk_nearly_full"}', values: 1x7 0x3}
      - {series: 'tdtstream_problems{kind="redis_at_risk"}', values: 0x5 1 0x5}
    alert_rule_test:
      - {eval_time: 1m, alertname: TdtstreamStorageAtRisk}
      - {eval_time: 9m, alertname: TdtstreamStorageAtRisk}
      - eval_time: 6m
        alertname: TdtstreamStorageAtRisk
        exp_alerts:
          - exp_labels: {severity: warning, kind: disk_nearly_full}
            exp_annotations: {summary: "Storage is nearly full, or can lose data: disk_nearly_full"}

  - name: losses that lasts, but not a brief problem or one that has cleared
    interval: 1m
    input_series:
      - {series: 'tdtstream_problems{kind="losses"}', values: 1x7 0x3}
      - {series: 'tdtstream_problems{kind="dead_letters"}', values: 0x5 1 0x5}
    alert_rule_test:
      - {eval_time: 1m, alertname: TdtstreamLossesUndismissed}
      - {eval_time: 9m, alertname: TdtstreamLossesUndismissed}
      - eval_time: 6m
        alertname: TdtstreamLossesUndismissed
        exp_alerts:
          - exp_labels: {severity: warning, kind: losses}
            exp_annotations: {summary: "Something was lost or skipped, and nobody has dismissed it: losses"}
