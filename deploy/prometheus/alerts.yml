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
