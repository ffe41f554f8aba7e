"""Reading the parents of references from their source topics, for the service and for the commands."""
