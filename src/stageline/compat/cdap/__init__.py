"""CDAP and Cloud Data Fusion: their pipeline exports."""
