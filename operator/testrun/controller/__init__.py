"""The operator: watches resources and acts on what `core` decides."""
