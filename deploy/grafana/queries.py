"""PromQL that the dashboards share. It uses no recording rule, so they work without the alert file."""

# One series a topic: every worker exports contract_info, once for each live major, and not at all with none live.
CONTRACTS = (
    "(topk by (contract, topic)"
    ' (1, group by (contract, topic, name, owner) (gatekeeper_contract_info{owner=~"$owner"}))'
    ' or label_replace(group by (contract, topic) (gatekeeper_live_majors{owner=~"$owner"})'
    ' unless on (contract, topic) gatekeeper_contract_info, "name", "$1", "contract", "(.*)"))'
)


def named(query: str) -> str:
    """Adds the contract's name and owner, and keeps only the chosen owners' topics."""
    return f"({query}) * on (contract, topic) group_left (name, owner) {CONTRACTS}"


def throughput(by: str, where: str) -> str:
    """Without what a worker judged before its first scrape, which would show as a speed that it never had."""
    return f"sum by ({by}) (rate(gatekeeper_records_total{{{where}}}[$__rate_interval]))"


def rate(counter: str, by: str = "", where: str = "", minutes: int = 0) -> str:
    """rate() misses what a counter holds at its first scrape, so a new series or process counts in full."""
    over, seconds = (f"{minutes}m", minutes * 60) if minutes else ("$__rate_interval", "($__rate_interval_ms / 1000)")
    series, started = f"gatekeeper_{counter}_total{{{where}}}", 'process_start_time_seconds{job="gatekeeper"}'
    born = f"max_over_time({series}[{over}]) unless last_over_time({series}[1h] offset {over})"
    restarted = f"{series} > 0 and on (job, instance) {started} != last_over_time({started}[1h] offset {over})"
    return f"sum by ({by}) ((({born}) or ({restarted})) / {seconds} or rate({series}[{over}]))"


def rejected_share(by: str, where: str = "", minutes: int = 0) -> str:
    rejected = ", ".join(filter(None, (where, 'outcome="rejected"')))
    return f"{rate('records', by, rejected, minutes)} / ({rate('records', by, where, minutes)} > 0)"


def rejecting() -> str:
    """The topics that GatekeeperHighRejectionRatio would alert on."""
    topic = "contract, topic"
    share, stated = rejected_share(topic, minutes=5), f"max by ({topic}) (gatekeeper_error_rate_limit_ratio)"
    limit = f"{stated} or 0.05 * group by ({topic}) (last_over_time(gatekeeper_records_total[5m]))"
    return f"{share} > ({limit}) or {rejected_share(topic, minutes=60)} == 1"
