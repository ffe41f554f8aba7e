"""What watching for floods costs."""


def flood_watch(rig, size):
    for violating in (0.01, 0.1):
        backlog = rig.backlog(size // 2, violating=violating)
        plain, watched = (rig.measure(backlog, rig.gatekeeper, GATEKEEPER_HOLD_ABOVE=each) for each in ("", "20%"))
        yield (
            f"{violating:.0%} rejected, with hold_above at 20%",
            f"{watched.rate / plain.rate:.2f} of the usual rate, at {watched.cpu_us / plain.cpu_us:.2f} of the CPU",
        )
