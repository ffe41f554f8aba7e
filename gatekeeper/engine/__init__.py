"""Records, contracts, state and the time go in; outcomes and the next state come out. No I/O."""
