"""The theorems on poisoning recourse: in general, on one instance, and by simulation."""
