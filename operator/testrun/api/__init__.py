"""The data that users and components exchange."""
