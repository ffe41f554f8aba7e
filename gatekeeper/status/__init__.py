"""`gatekeeper status`: how every contract is doing, from Kafka and the registry alone."""
