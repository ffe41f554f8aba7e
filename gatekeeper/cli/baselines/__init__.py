"""Finding the earlier version that a contract is compared with: in another file, in git or in the registry."""
