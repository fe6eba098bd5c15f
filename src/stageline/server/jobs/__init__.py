"""What worker processes do for the server. Arguments and results are plain values; JSON travels as bytes."""
