"""The processes behind `bash` and `python`: starting them, ending them, and their output."""
