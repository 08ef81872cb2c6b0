"""Parses options and prints. Heavy imports wait until a command runs, which keeps --help quick."""
