"""What operators and a group's workers tell each other through Kafka: pauses, waivers, holds and workers' reports."""
