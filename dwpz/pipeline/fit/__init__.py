"""From the latest data to a published run."""
