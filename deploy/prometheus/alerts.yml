groups:
  - name: nextevent
    rules:
      - alert: NexteventLagging
        expr: sum(nextevent_lag_records) > 50000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Workers are far behind the events. Add workers, up to one a partition.

      - alert: NexteventStalled
        expr: nextevent_healthy == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A worker makes no progress. Its /healthz and its log say why.

      - alert: NexteventDown
        expr: absent(up{job="nextevent"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No worker answers Prometheus.

      - alert: NexteventWaitingForRegistry
        expr: max(nextevent_waiting_for_registry) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Input is waiting for the schema registry. A worker's /healthz says why.

      # Events expire while workers are away, so the count before may be days old, or unknown.
      - alert: NexteventEventsExpired
        expr: |
          sum(
            max by (partition) (nextevent_expired_records_total)
              - (
                max by (partition) (last_over_time(nextevent_expired_records_total[30d] offset 1h))
                or 0 * max by (partition) (nextevent_expired_records_total)
              )
          ) > 0
        labels: {severity: critical}
        annotations:
          summary: Kafka deleted events before they were read. Send them again, and raise the retention.

      - alert: NexteventRejecting
        expr: |
          sum(rate(nextevent_rejected_total[10m]))
            / (sum(rate(nextevent_rejected_total[10m])) + sum(rate(nextevent_events_total[10m])))
          > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of records are rejected. `nextevent tail rejected` shows why.

      - record: model:nextevent_avg_correct:1h
        expr: |
          sum by (model) (rate(nextevent_correct_shares_total[1h]))
            / sum by (model) (rate(nextevent_scored_baskets_total[1h]))

      # Against the same hour yesterday, because shoppers differ by the time of day.
      - alert: NexteventAccuracyFalling
        expr: |
          model:nextevent_avg_correct:1h{model="main"}
            < 0.7 * model:nextevent_avg_correct:1h{model="main"} offset 1d
          and on (model) sum by (model) (increase(nextevent_scored_baskets_total[1h])) > 1000
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: AvgCorrect is 30% below yesterday's. Check for changed item or subject ids.

      - alert: NexteventMalformedPosts
        expr: sum(rate(nextevent_refused_posts_total[10m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Posts of events keep being refused whole. The dashboard's health page has the cure.

      # The metric is there only with --backup-folder. This allows for one backup a day.
      - alert: NexteventBackupOld
        expr: time() - max(nextevent_last_backup_timestamp_seconds) > 26 * 3600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No backup in --backup-folder is from the last 26 hours. Run `nextevent backup`.

      # AvgCorrect less the baseline's on the same baskets, as on the dashboard: from 30 subjects on.
      - record: model:nextevent_lead:baskets
        expr: |
          sum by (placement, model) (nextevent_paired_baskets)
            and sum by (placement, model) (nextevent_paired_subjects) >= 30

      - record: model:nextevent_lead:mean
        expr: sum by (placement, model) (nextevent_lead_differences) / model:nextevent_lead:baskets

      # Its 95% interval is over subjects, and holds at every look. It has the leads r for which
      # a r^2 - 2 b r + c <= 0, as in core/accuracy/intervals.py.
      - record: model:nextevent_lead:z_squared
        expr: |
          (1 + 300 / model:nextevent_lead:baskets) * ln((1 + model:nextevent_lead:baskets / 300) / 0.05 ^ 2)

      # There is none if a few subjects have most of the baskets.
      - record: model:nextevent_lead:a
        expr: |
          model:nextevent_lead:baskets ^ 2
            - model:nextevent_lead:z_squared * sum by (placement, model) (nextevent_paired_basket_squares)
            >= model:nextevent_lead:baskets ^ 2 / 4

      - record: model:nextevent_lead:b
        expr: |
          model:nextevent_lead:mean * model:nextevent_lead:baskets ^ 2
            - model:nextevent_lead:z_squared * sum by (placement, model) (nextevent_lead_products)

      - record: model:nextevent_lead:c
        expr: |
          (model:nextevent_lead:mean * model:nextevent_lead:baskets) ^ 2
            - model:nextevent_lead:z_squared * (1 + sum by (placement, model) (nextevent_lead_squares))

      - record: model:nextevent_lead:margin
        expr: |
          sqrt(model:nextevent_lead:b ^ 2 - model:nextevent_lead:a * model:nextevent_lead:c) / model:nextevent_lead:a

      - record: model:nextevent_lead:low
        expr: model:nextevent_lead:b / model:nextevent_lead:a - model:nextevent_lead:margin

      - record: model:nextevent_lead:high
        expr: model:nextevent_lead:b / model:nextevent_lead:a + model:nextevent_lead:margin

      - alert: NexteventBehindBaseline
        expr: model:nextevent_lead:high{placement="next", model="main"} < 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The serving model is behind the frequency baseline. Compare others with --shadow.
