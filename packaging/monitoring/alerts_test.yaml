# Each alert is quiet at one time and fires at another. Run: promtool test rules alerts_test.yaml
rule_files: [alerts.yaml]
tests:
  # A restart is quiet, and so is another job's target.
  - interval: 1m
    input_series:
      - {series: 'up{job="klamm", instance="a"}', values: 1 0 1x7 0x9}
      - {series: 'up{job="web", instance="b"}', values: 0x20}
    alert_rule_test:
      - {alertname: KlammNodeDown, eval_time: 2m}
      - alertname: KlammNodeDown
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: warning, job: klamm, instance: a}
            exp_annotations:
              summary: "a does not answer"
              description: Read its log. The other nodes cover for it if its partitions have replicas.

  # A failover is quiet.
  - interval: 1m
    input_series:
      - {series: 'klamm_controller_active{job="klamm", instance="a"}', values: 1x2 0x20}
      - {series: 'klamm_controller_active{job="klamm", instance="b"}', values: 0x3 1x5 0x9}
    alert_rule_test:
      - {alertname: KlammNoActiveController, eval_time: 3m}
      - alertname: KlammNoActiveController
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical, job: klamm}
            exp_annotations:
              summary: "klamm has no active controller"
              description: No leader can be replaced. Bring a majority of the controllers back.

  # Only the active controller counts them.
  - interval: 1m
    input_series:
      - {series: 'klamm_controller_offline_partitions{job="klamm", instance="a"}', values: 0 4 0x7 4x9}
      - {series: 'klamm_controller_offline_partitions{job="klamm", instance="b"}', values: 0x20}
    alert_rule_test:
      - {alertname: KlammPartitionsOffline, eval_time: 1m}
      - alertname: KlammPartitionsOffline
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical, job: klamm}
            exp_annotations:
              summary: "Partitions of klamm without a leader: 4"
              description: They take no reads or writes. Run klamm cluster status, and start the brokers that it names.

  # Each leader counts its own.
  - interval: 1m
    input_series:
      - {series: 'klamm_under_min_isr_partitions{job="klamm", instance="a"}', values: 0 2 0x7 2x9}
      - {series: 'klamm_under_min_isr_partitions{job="klamm", instance="b"}', values: 0x9 3x9}
    alert_rule_test:
      - {alertname: KlammTooFewInSync, eval_time: 1m}
      - alertname: KlammTooFewInSync
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical, job: klamm}
            exp_annotations:
              summary: "Partitions of klamm below min.insync.replicas: 5"
              description: They commit nothing. Run klamm cluster status, and bring their replicas back.

  # The wait goes on when the leadership moves.
  - interval: 1m
    input_series:
      - {series: 'klamm_under_replicated_partitions{job="klamm", instance="a"}', values: 3x5 0x9}
      - {series: 'klamm_under_replicated_partitions{job="klamm", instance="b"}', values: 0x5 3x9}
    alert_rule_test:
      - {alertname: KlammUnderReplicated, eval_time: 9m}
      - alertname: KlammUnderReplicated
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, job: klamm}
            exp_annotations:
              summary: "Partitions of klamm with a replica out of sync: 3"
              description: Run klamm cluster status. Restart no other node meanwhile.

  - interval: 1m
    input_series:
      - {series: 'klamm_controller_fenced_brokers{job="klamm", instance="a"}', values: 1x9}
    alert_rule_test:
      - {alertname: KlammBrokerFenced, eval_time: 4m}
      - alertname: KlammBrokerFenced
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: klamm}
            exp_annotations:
              summary: "Brokers of klamm that are taken for dead: 1"
              description: Start them, or drain and unregister those that will not be back.

  - interval: 1m
    input_series:
      - {series: 'klamm_log_dir_offline{job="klamm", instance="a", dir="/a"}', values: 0 0 1}
      - {series: 'klamm_log_dir_offline{job="klamm", instance="a", dir="/b"}', values: 0 0 0}
    alert_rule_test:
      - {alertname: KlammDirectoryOffline, eval_time: 1m}
      - alertname: KlammDirectoryOffline
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, job: klamm, instance: a, dir: /a}
            exp_annotations:
              summary: "/a on a is offline"
              description: Mend or replace the disk, and restart the node.

  # Errors of long ago are quiet.
  - interval: 1m
    input_series:
      - {series: 'klamm_log_disk_full_errors_total{job="klamm", instance="a"}', values: 7x9 9}
    alert_rule_test:
      - {alertname: KlammDiskFull, eval_time: 9m}
      - alertname: KlammDiskFull
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, job: klamm, instance: a}
            exp_annotations:
              summary: "Writes on a find the disk full"
              description: Delete a topic, lower its retention or add space. Writes then resume.

  # The second disk has days left.
  - interval: 1m
    input_series:
      - {series: 'klamm_log_dir_free_bytes{job="klamm", instance="a", dir="/a"}', values: 3000-10x60}
      - {series: 'klamm_log_dir_free_bytes{job="klamm", instance="a", dir="/b"}', values: 90000-10x60}
    alert_rule_test:
      - {alertname: KlammDiskFilling, eval_time: 20m}
      - alertname: KlammDiskFilling
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, job: klamm, instance: a, dir: /a}
            exp_annotations:
              summary: "/a on a will be full within six hours"
              description: Lower the retention, add space, or move replicas away.

  # A replica that repairs itself is quiet.
  - interval: 1m
    input_series:
      - {series: 'klamm_damaged_replicas{job="klamm", instance="a"}', values: 1x15}
      - {series: 'klamm_damaged_replicas{job="klamm", instance="b"}', values: 1x3 0x11}
    alert_rule_test:
      - {alertname: KlammReplicaDamaged, eval_time: 3m}
      - alertname: KlammReplicaDamaged
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical, job: klamm, instance: a}
            exp_annotations:
              summary: "Damaged replicas on a that stay unrepaired: 1"
              description: The node's log names the files. Restore them, or move consumers past the damage.

  - interval: 1m
    input_series:
      - {series: 'klamm_compaction_uncleanable_logs{job="klamm", instance="a"}', values: 2x20}
    alert_rule_test:
      - {alertname: KlammCompactionFailing, eval_time: 14m}
      - alertname: KlammCompactionFailing
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, job: klamm, instance: a}
            exp_annotations:
              summary: "Logs on a that cannot be compacted: 2"
              description: They grow without limit. The node's log says why.

  # One failed upload is quiet.
  - interval: 1m
    input_series:
      - {series: 'klamm_tier_upload_retries_total{job="klamm", instance="a"}', values: 0+2x20}
      - {series: 'klamm_tier_upload_retries_total{job="klamm", instance="b"}', values: 0 1x20}
    alert_rule_test:
      - {alertname: KlammTierUploadsFailing, eval_time: 5m}
      - alertname: KlammTierUploadsFailing
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: warning, job: klamm, instance: a}
            exp_annotations:
              summary: "a cannot upload to the tier"
              description: Its disks fill meanwhile. Check the store and the node's credentials.

  # One that is within the default transaction.max.timeout.ms is quiet.
  - interval: 1m
    input_series:
      - {series: 'klamm_partition_oldest_transaction_age_seconds{job="klamm", instance="a"}', values: 0+60x30}
    alert_rule_test:
      - {alertname: KlammTransactionHanging, eval_time: 16m}
      - alertname: KlammTransactionHanging
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: klamm, instance: a}
            exp_annotations:
              summary: "A transaction on a has been open for 30m 0s"
              description: It holds back read_committed consumers and retention. Run klamm txn list --hanging.

  # A group that is catching up is quiet, and so is one that is little behind.
  - interval: 1m
    input_series:
      - {series: 'klamm_group_lag_records{job="klamm", instance="a", group="slow", topic="t", partition="0"}', values: 20000+1000x20}
      - {series: 'klamm_group_lag_records{job="klamm", instance="a", group="gaining", topic="t", partition="0"}', values: 90000-1000x20}
      - {series: 'klamm_group_lag_records{job="klamm", instance="a", group="small", topic="t", partition="0"}', values: 0+10x20}
    alert_rule_test:
      - {alertname: KlammGroupFallingBehind, eval_time: 10m}
      - alertname: KlammGroupFallingBehind
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: klamm, group: slow}
            exp_annotations:
              summary: "Group slow is 40k records behind, and losing ground"
              description: Run klamm group describe, or klamm queue describe for a queue.

  # It expires 14 days and 5 minutes after the test begins.
  - interval: 1m
    input_series:
      - {series: 'klamm_tls_certificate_expiry_timestamp_seconds{job="klamm", instance="a", listener="SSL"}', values: 1209900x9}
    alert_rule_test:
      - {alertname: KlammCertificateExpiring, eval_time: 4m}
      - alertname: KlammCertificateExpiring
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: klamm, instance: a, listener: SSL}
            exp_annotations:
              summary: "The certificate of SSL on a has less than 14 days left"
              description: Replace its file. That needs no restart.

  - interval: 1m
    input_series:
      - {series: 'klamm_audit_failing{job="klamm", instance="a"}', values: 1x9}
    alert_rule_test:
      - {alertname: KlammAuditFailing, eval_time: 4m}
      - alertname: KlammAuditFailing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: klamm, instance: a}
            exp_annotations:
              summary: "a cannot write its audit trail"
              description: The node's log says why. Records wait in memory until that is full.

  - interval: 1m
    input_series:
      - {series: 'process_open_fds{job="klamm", instance="a"}', values: 500x5 900x9}
      - {series: 'process_max_fds{job="klamm", instance="a"}', values: 1000x15}
    alert_rule_test:
      - {alertname: KlammFilesRunningOut, eval_time: 6m}
      - alertname: KlammFilesRunningOut
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, job: klamm, instance: a}
            exp_annotations:
              summary: "a uses 90% of its limit on open files"
              description: Raise the limit, or find the client that leaks connections.
