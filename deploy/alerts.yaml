# Prometheus's alerting rules for Moulin. guides/alerts.md in the manual says what to do about each.
# Every server reports the whole lake, so `max without (instance)` makes one alert of them.
groups:
  - name: moulin
    rules:
      - alert: MoulinDown
        expr: up{job="moulin"} == 0 or absent(up{job="moulin"})
        for: 2m
        labels: { severity: page }
        annotations:
          summary: A Moulin server does not answer, or none is scraped.
          action: Read its log, and start it again.

      - alert: MoulinPipeStopped
        expr: max without (instance) (moulin_pipe_blocked + moulin_pipe_invalid) > 0
        for: 5m
        labels: { severity: page }
        annotations:
          summary: The pipe {{ $labels.db }}.{{ $labels.pipe }} is blocked or invalid, and moves nothing.
          action: Run moulin status, which names the input and the remedy.

      - alert: MoulinPipeFailing
        expr: max without (instance) (moulin_pipe_failures_in_a_row unless moulin_pipe_blocked + moulin_pipe_invalid > 0) >= 3
        for: 5m
        labels: { severity: page }
        annotations:
          summary: The last {{ $value }} batches of the pipe {{ $labels.db }}.{{ $labels.pipe }} have failed.
          action: Read their errors in information_schema.job_history.

      - alert: MoulinOutage
        expr: max without (instance) (moulin_object_problems{kind="outage"})
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.db }}.{{ $labels.object }} cannot reach its source or its target."
          action: Run moulin status, and bring back what it names.

      - alert: MoulinPipePaused
        expr: max without (instance) (moulin_pipe_paused) == 1
        for: 1h
        labels: { severity: ticket }
        annotations:
          summary: The pipe {{ $labels.db }}.{{ $labels.pipe }} has been paused for an hour.
          action: Resume it, or drop it.

      # More is unread than the pipe loads in ten minutes, at the rate of the last one.
      - alert: MoulinTopicBehind
        expr: max without (instance) (moulin_pipe_lag_messages > 10 * moulin_pipe_rows_last_minute)
        for: 15m
        labels: { severity: page }
        annotations:
          summary: The pipe {{ $labels.db }}.{{ $labels.pipe }} has {{ $value | humanize }} messages to read.
          action: See in DESC PIPE which partitions lag, and in SHOW SERVERS that a server runs the pipe.

      - alert: MoulinMirrorBehind
        expr: max without (instance) (moulin_mirror_lag_seconds) > 300
        for: 5m
        labels: { severity: page }
        annotations:
          summary: The mirror {{ $labels.db }}.{{ $labels.pipe }} is {{ $value | humanizeDuration }} behind its source.
          action: See in DESC PIPE whether it is copying a table, and in SHOW SERVERS that a server runs it.

      - alert: MoulinSourceLogGrowing
        expr: max without (instance) (moulin_object_problems{kind="log_retained"})
        for: 5m
        labels: { severity: page }
        annotations:
          summary: The log that PostgreSQL keeps for {{ $labels.db }}.{{ $labels.object }} may fill its disk.
          action: Get the pipe running, or drop it.

      - alert: MoulinStreamBehind
        expr: max without (instance) (moulin_stream_lag_seconds) > 3600
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: The stream {{ $labels.db }}.{{ $labels.stream }} is {{ $value | humanizeDuration }} behind its table.
          action: Get its consumer running, or drop the stream.

      - alert: MoulinStreamNearlyStale
        expr: max without (instance) (moulin_object_problems{kind="stream_nearly_stale"})
        for: 1m
        labels: { severity: page }
        annotations:
          summary: The stream {{ $labels.db }}.{{ $labels.object }} will soon lose changes that it has not read.
          action: Raise the limit that moulin status names, and get its consumer running.

      - alert: MoulinStreamStale
        expr: max without (instance) (moulin_stream_stale) == 1
        for: 1m
        labels: { severity: page }
        annotations:
          summary: The stream {{ $labels.db }}.{{ $labels.stream }} has lost changes.
          action: Reset it, and start its consumer afresh.

      - alert: MoulinRefreshFailing
        expr: max without (instance) (moulin_dynamic_table_failed) == 1
        for: 5m
        labels: { severity: page }
        annotations:
          summary: The dynamic table {{ $labels.db }}.{{ $labels.table }} cannot be refreshed, and keeps its old rows.
          action: Run moulin status for the error, and mend the source or the query.

      - alert: MoulinLagMissed
        expr: max without (instance) (moulin_object_problems{kind="lag_missed"})
        for: 5m
        labels: { severity: page }
        annotations:
          summary: The dynamic table {{ $labels.db }}.{{ $labels.object }} is further behind than it was declared to be.
          action: See in information_schema.dynamic_tables what it waits for, and how long its refreshes take.

      - alert: MoulinDynamicTableBehind
        expr: >-
          max without (instance) (moulin_dynamic_table_lag_seconds
            and moulin_dynamic_table_on_change == 1
            unless moulin_dynamic_table_suspended + moulin_dynamic_table_failed > 0) > 3600
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: The dynamic table {{ $labels.db }}.{{ $labels.table }} is {{ $value | humanizeDuration }} behind.
          action: See in information_schema.dynamic_tables what it waits for, and how long its refreshes take.

      - alert: MoulinUpkeepFailing
        expr: max without (instance) (moulin_object_problems{kind="upkeep_failing"})
        for: 15m
        labels: { severity: page }
        annotations:
          summary: The maintenance of {{ or $labels.object "the lake" }} keeps failing, so files pile up.
          action: Run moulin status for the error. It is often a full disk or a damaged file.

      - alert: MoulinDamage
        expr: max without (instance) (moulin_object_problems{kind="damaged"})
        for: 1m
        labels: { severity: page }
        annotations:
          summary: Something of {{ or $labels.object "the lake" }} is damaged, and cannot be read.
          action: Run moulin status, which gives the repair.

      # Every other kind, also those that a later release adds.
      - alert: MoulinProblem
        expr: >-
          max without (instance) (moulin_object_problems{
            kind!~"pipe_blocked|pipe_invalid|outage|log_retained|stream_nearly_stale|stream_stale|refresh_failed|lag_missed|upkeep_failing|damaged"})
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: There is a problem {{ $labels.kind }} with {{ or $labels.object "the lake" }}.
          action: Run moulin status, which gives the remedy.
