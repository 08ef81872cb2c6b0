"""The classes that fit and answer in memory."""
