"""File formats. Each is registered as `("format", name)`, and follows `base.Format`."""
