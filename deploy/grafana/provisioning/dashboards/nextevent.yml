apiVersion: 1
providers:
  - name: nextevent
    type: file
    options:
      path: /etc/grafana/provisioning/dashboards
