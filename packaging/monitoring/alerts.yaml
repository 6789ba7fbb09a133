# Prometheus alert rules. They take each cluster to be one job whose name starts with "klamm".
groups:
  - name: klamm
    rules:
      - alert: KlammNodeDown
        expr: up{job=~"klamm.*"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer"
          description: Read its log. The other nodes cover for it if its partitions have replicas.

      - alert: KlammNoActiveController
        expr: max by (job) (klamm_controller_active) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} has no active controller"
          description: No leader can be replaced. Bring a majority of the controllers back.

      - alert: KlammPartitionsOffline
        expr: max by (job) (klamm_controller_offline_partitions) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Partitions of {{ $labels.job }} without a leader: {{ $value }}"
          description: They take no reads or writes. Run klamm cluster status, and start the brokers that it names.

      - alert: KlammTooFewInSync
        expr: sum by (job) (klamm_under_min_isr_partitions) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Partitions of {{ $labels.job }} below min.insync.replicas: {{ $value }}"
          description: They commit nothing. Run klamm cluster status, and bring their replicas back.

      - alert: KlammUnderReplicated
        expr: sum by (job) (klamm_under_replicated_partitions) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Partitions of {{ $labels.job }} with a replica out of sync: {{ $value }}"
          description: Run klamm cluster status. Restart no other node meanwhile.

      - alert: KlammBrokerFenced
        expr: max by (job) (klamm_controller_fenced_brokers) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Brokers of {{ $labels.job }} that are taken for dead: {{ $value }}"
          description: Start them, or drain and unregister those that will not be back.

      - alert: KlammDirectoryOffline
        expr: klamm_log_dir_offline == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.dir }} on {{ $labels.instance }} is offline"
          description: Mend or replace the disk, and restart the node.

      - alert: KlammDiskFull
        expr: increase(klamm_log_disk_full_errors_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "Writes on {{ $labels.instance }} find the disk full"
          description: Delete a topic, lower its retention or add space. Writes then resume.

      - alert: KlammDiskFilling
        expr: predict_linear(klamm_log_dir_free_bytes[1h], 6 * 3600) < 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.dir }} on {{ $labels.instance }} will be full within six hours"
          description: Lower the retention, add space, or move replicas away.

      - alert: KlammReplicaDamaged
        expr: klamm_damaged_replicas > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Damaged replicas on {{ $labels.instance }} that stay unrepaired: {{ $value }}"
          description: The node's log names the files. Restore them, or move consumers past the damage.

      - alert: KlammCompactionFailing
        expr: klamm_compaction_uncleanable_logs > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Logs on {{ $labels.instance }} that cannot be compacted: {{ $value }}"
          description: They grow without limit. The node's log says why.

      - alert: KlammTierUploadsFailing
        expr: increase(klamm_tier_upload_retries_total[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot upload to the tier"
          description: Its disks fill meanwhile. Check the store and the node's credentials.

      - alert: KlammTransactionHanging
        expr: klamm_partition_oldest_transaction_age_seconds > 20 * 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A transaction on {{ $labels.instance }} has been open for {{ $value | humanizeDuration }}"
          description: It holds back read_committed consumers and retention. Run klamm txn list --hanging.

      - alert: KlammGroupFallingBehind
        expr: |
          sum by (job, group) (klamm_group_lag_records) > 10000
          and sum by (job, group) (delta(klamm_group_lag_records[15m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Group {{ $labels.group }} is {{ $value | humanize }} records behind, and losing ground"
          description: Run klamm group describe, or klamm queue describe for a queue.

      - alert: KlammCertificateExpiring
        expr: klamm_tls_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.listener }} on {{ $labels.instance }} has less than 14 days left"
          description: Replace its file. That needs no restart.

      - alert: KlammAuditFailing
        expr: klamm_audit_failing == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot write its audit trail"
          description: The node's log says why. Records wait in memory until that is full.

      - alert: KlammFilesRunningOut
        expr: process_open_fds{job=~"klamm.*"} / process_max_fds > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of its limit on open files"
          description: Raise the limit, or find the client that leaks connections.
