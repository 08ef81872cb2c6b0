"""How a record becomes Zarr files, and is checked when it is read back."""
