# An Alertmanager configuration with one more key, owners. `gatekeeper routes` makes the file that Alertmanager reads.
# See docs/guides/route-alerts.md.
route:
  receiver: platform # Whoever runs Gatekeeper. It also gets the alerts of owners that are not listed below.
  group_by: [alertname, topic]

templates: [/etc/alertmanager/gatekeeper.tmpl]

# These send nothing, so their alerts only show on Alertmanager's page. Give each an address.
receivers:
  - name: platform
  - name: checkout-team
    # slack_configs:
    #   - api_url_file: /etc/alertmanager/checkout-slack-url
    #     title: '{{ template "gatekeeper.title" . }}'
    #     fallback: '{{ template "gatekeeper.title" . }}'
    #     text: '{{ template "gatekeeper.text" . }}'
    #     send_resolved: true
  - name: accounts-team
  - name: revenue-team

# A contract's owner, and the receiver of its alerts.
owners:
  checkout: checkout-team
  accounts: accounts-team
  revenue: revenue-team
