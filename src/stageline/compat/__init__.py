"""Other systems' scripts and definitions. Each package registers what it adds in `COMPONENTS`."""
