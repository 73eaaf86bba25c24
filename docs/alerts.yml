# Example Prometheus rules. The thresholds are starting points: set them from your own figures.
groups:
  - name: fairtail
    rules:
      # The other rules need a server that answers. This one assumes "fairtail" in the job's name.
      - alert: FairtailServerDown
        expr: up{job=~".*fairtail.*"} == 0 or absent(fairtail_database_up)
        for: 2m
        labels: {severity: page}
        annotations: {summary: "A server does not answer, or none is being scraped."}

      - alert: FairtailErrors
        expr: |
          sum by (job) (rate(fairtail_request_duration_seconds_count{status=~"5.."}[5m]))
            / sum by (job) (rate(fairtail_request_duration_seconds_count[5m])) > 0.01
        for: 5m
        labels: {severity: page}
        annotations: {summary: "Over 1% of requests fail."}

      - alert: FairtailSlowLists
        expr: |
          histogram_quantile(0.99, sum by (job, le) (
            rate(fairtail_request_duration_seconds_bucket{route=~"/recommend.*"}[5m]))) > 0.05
        for: 10m
        labels: {severity: page}
        annotations: {summary: "The slowest 1% of lists take over 50 ms."}

      - alert: FairtailDatabaseDown
        expr: fairtail_database_up == 0
        for: 2m
        labels: {severity: page}
        annotations: {summary: "The database is down or read-only, so events are being refused."}

      - alert: FairtailWrongModel
        expr: fairtail_model_version unless fairtail_model_version == fairtail_serving_version
        for: 5m
        labels: {severity: page}
        annotations: {summary: "A replica cannot load the live version. Its log says why."}

      - alert: FairtailOldModel
        expr: max by (job) (fairtail_model_age_seconds) > 7 * 86400
        labels: {severity: ticket}
        annotations: {summary: "The live model is over a week old."}

      - alert: FairtailRetrainNotLive
        expr: max by (job) (fairtail_last_job_unpromoted) == 1
        for: 1h
        labels: {severity: ticket}
        annotations: {summary: "The last retrain failed or did not pass the gate. See GET /jobs."}

      - alert: FairtailTailStarved
        expr: |
          max by (job) (fairtail_bias_interaction_share{segment="tail"})
            < 0.5 * max by (job) (fairtail_bias_fair_share{segment="tail"})
          and max by (job) (fairtail_bias_interactions) > 500
        for: 6h
        labels: {severity: ticket}
        annotations: {summary: "The long tail wins under half of its fair share."}

      - alert: FairtailNoWins
        expr: |
          max by (job) (fairtail_bias_interactions) == 0
          and max by (job) (fairtail_bias_lists) > 1000
        for: 1h
        labels: {severity: ticket}
        annotations: {summary: "Lists are served, but no event brings a list_id back."}

      - alert: FairtailManyFallbacks
        expr: max by (job) (fairtail_bias_fallback_rate) > 0.5
        for: 6h
        labels: {severity: ticket}
        annotations: {summary: "Most lists are for unknown users. Check the user ids being sent."}
