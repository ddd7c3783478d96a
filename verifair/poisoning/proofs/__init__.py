"""`poisoning prove`: proofs and refutations of the claims that the paper makes for every training set."""
