"""Item and user columns as the arrays that models read."""
