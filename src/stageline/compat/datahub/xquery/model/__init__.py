"""The values that XQuery works on, and the operations on them. A sequence is always a tuple."""
