"""What a caller can ask for. The API and the dashboard both come here, and each call checks the rights."""
