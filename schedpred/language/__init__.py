"""The declarations that `schedpred.ast` offers, and the machinery under them."""
