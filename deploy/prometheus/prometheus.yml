global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yml]

scrape_configs:
  # A service's name has one address for each of its containers, so `--scale` needs no change here.
  - job_name: tdtstream
    dns_sd_configs:
      - names: [ingest, score, develop, discover, notify, archive, feeds]
        type: A
        port: 9100
        refresh_interval: 15s
