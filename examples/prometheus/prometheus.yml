rule_files:
  - alerts.yml

scrape_configs:
  - job_name: surehook
    scrape_interval: 15s
    authorization:
      # A key with the role `read` and no tenant.
      credentials_file: surehook.key
    static_configs:
      # Every node, workers too: each counts only its own work.
      - targets: ["127.0.0.1:4780"]
