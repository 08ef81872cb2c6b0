"""The read-only HTTP service. FastAPI and Uvicorn are the `serve` extra."""
