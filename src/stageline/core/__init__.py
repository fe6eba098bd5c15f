"""Records, errors and the contracts that every component follows. Imports no other Stageline package."""
