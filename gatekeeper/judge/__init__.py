"""Messages, contracts, state and the time in; outcomes and a state change out. No I/O."""
