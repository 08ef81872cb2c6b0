"""Top-N lists: who they are for, how they are ranked, and the controls on what they hold."""
