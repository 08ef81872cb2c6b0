"""From files and data frames to tables of text cells."""
