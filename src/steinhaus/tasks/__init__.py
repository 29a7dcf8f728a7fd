"""One folder for each task, with its command (`command.py`) and Python call (`api.py`)."""
